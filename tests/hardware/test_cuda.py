"""These need a real NVIDIA GPU, but no TensorRT."""

import signal
import time
from ctypes import c_size_t, c_void_p

import numpy as np
import pytest
import torch

from edgedet import Detector
from edgedet.backends.tensorrt.standalone.detector import Cuda
from edgedet.devices.cuda import Gpu, gpu_present
from edgedet.devices.meters import nvml_readings
from edgedet.train.run import train
from tests.support import write

pytestmark = pytest.mark.skipif(not gpu_present(), reason="needs an NVIDIA GPU and cuda-bindings")
needs_torch = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU that PyTorch can use")


def test_a_recorded_graph_copies_through_the_gpu_and_is_timed():
    (gpu := Gpu()).open()
    with gpu.current():
        sent = gpu.allocate((300, 300, 3), np.float32)
        back = gpu.allocate((300, 300, 3), np.float32)._replace(device=sent.device)
        launch = gpu.record(lambda: (gpu.upload(sent), gpu.download(back)))
        for value in (1, 2):
            sent.host[:] = value
            with gpu.timed():
                launch()
            assert (back.host == value).all()
    assert 0 < gpu.last_ms() < 100
    gpu.close()


def test_the_one_file_runner_records_a_graph_through_the_driver():
    (cuda := Cuda()).open()
    with cuda.current():
        (sent, device), (back, _) = (cuda.allocate((1000,), np.int32) for _ in range(2))

        def enqueue():
            cuda.call("cuMemcpyHtoDAsync_v2", device, c_void_p(sent.ctypes.data), c_size_t(sent.nbytes), cuda.stream)
            cuda.call("cuMemcpyDtoHAsync_v2", c_void_p(back.ctypes.data), device, c_size_t(back.nbytes), cuda.stream)

        launch = cuda.record(enqueue)
        sent[:] = range(1000)
        launch()
        cuda.call("cuStreamSynchronize", cuda.stream)
        assert launch is not enqueue and back.tolist() == list(range(1000))
    assert cuda.sm == Gpu().sm
    cuda.close()


def test_nvml_gives_temperatures_and_clocks():
    pytest.importorskip("pynvml")
    with nvml_readings() as readings:
        time.sleep(0.5)
    assert readings and all(0 < each.celsius < 110 and each.gpu_mhz > 0 for each in readings)


@needs_torch
@pytest.mark.parametrize(
    ("dtype", "gpu_images"), [(torch.bfloat16, True), (torch.float16, False), (torch.float32, False)], ids=str
)
def test_training_stops_resumes_and_learns(tmp_path, squares, monkeypatch, dtype, gpu_images):
    def press_ctrl_c(progress, line):
        if progress >= 0.5:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)

    if dtype == torch.bfloat16 and not torch.cuda.is_bf16_supported(including_emulation=False):
        pytest.skip("this GPU has no bf16")
    monkeypatch.setattr("edgedet.train.hardware.gpu_dtype", lambda major: dtype)
    recipe = write(tmp_path / "recipe.yaml", f"{{steps: 100, size: 128x96, gpu_images: {gpu_images}}}")
    with pytest.raises(KeyboardInterrupt):
        train("edgedet-n-coco", squares, "run", recipe=recipe, device="cuda", on_step=press_ctrl_c)
    result = train(out="run", resume=True, device="cuda")
    assert result.map50 > 0.9
    found = Detector(result.checkpoint, device="cpu", precision="fp32")(next(squares.rglob("test-*.jpg")))
    assert set(found.labels[:2]) == {"red", "green"}
