"""These need a real GPU, here or at EDGEDET_TEST_HOST. `edgedet doctor --test` runs the first without pytest."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest
import torch

from edgedet import Detector
from edgedet.backends.onnxruntime.gpu import has_cuda_provider
from edgedet.devices.cuda import gpu_present
from edgedet.doctor import diagnose
from tests.support import PHOTOS, SHIPPED, assert_same_boxes

HOST = os.environ.get("EDGEDET_TEST_HOST")
HAS_TENSORRT = gpu_present() and any(map(find_spec, ("tensorrt", "tensorrt_rtx")))


@pytest.mark.skipif(not (HOST or HAS_TENSORRT), reason="needs a GPU and TensorRT here, or EDGEDET_TEST_HOST=USER@BOARD")
def test_every_precision_builds_agrees_and_is_timed():
    diagnosis = diagnose(HOST, test=True)
    assert [finding for finding in diagnosis.findings if finding.status == "broken"] == []
    assert len(diagnosis.results) >= 2 and all(result.gpu_ms.p50 > 0 for result in diagnosis.results)


@pytest.mark.skipif(not HAS_TENSORRT, reason="needs an NVIDIA GPU, cuda-bindings and TensorRT")
def test_an_engine_serves_several_threads(cli, shipped_onnx):
    engine = cli("build-engine", shipped_onnx, "--device", "cuda", "-o", "m.engine", "--json").json["path"]
    expected = Detector(shipped_onnx, device="cpu")(PHOTOS["cat"])[:1]
    with Detector(engine) as detect, ThreadPoolExecutor(4) as threads:
        for found in threads.map(detect, [PHOTOS["cat"]] * 32):
            assert_same_boxes(found[:1], expected, pixels=2)


@pytest.mark.skipif(not gpu_present(), reason="needs an NVIDIA GPU and cuda-bindings")
@pytest.mark.parametrize("backend", ["onnxruntime", "onnxruntime-tensorrt", "pytorch"])
def test_the_other_backends_agree_with_the_cpu(backend):
    if not (torch.cuda.is_available() if backend == "pytorch" else has_cuda_provider()):
        pytest.skip(f"{backend} is not installed with GPU support")
    with Detector(SHIPPED, device="cuda", backend=backend) as detect:
        assert_same_boxes(
            detect(PHOTOS["cat"])[:1], Detector(SHIPPED, device="cpu", precision="fp32")(PHOTOS["cat"])[:1], pixels=2
        )
        assert detect.backend.gpu and detect.backend.last_gpu_ms() > 0
