"""Files that earlier releases wrote open whole, and give the results that those releases gave.

stored/format1.tar.xz was written by release 0.1.0. Its weights are a repeating pattern, so that it is small, and its
plans are the TensorRT double's. expected.json holds each model's best boxes in the first sample photo.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from edgedet import Detector, boxes, catalog
from edgedet.backends.tensorrt.plan import Plan
from edgedet.data.images import read_image
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.resize import resize
from edgedet.reports.runs import read_report
from tests.support import write


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(Path(__file__).with_name("stored") / "format1.tar.xz") as archive:
        for member in archive:
            write(folder / member.name, archive.extractfile(member).read())
    return folder


def assert_as_before(path, **options):
    expected = json.loads(path.with_name("expected.json").read_text())[path.name]
    with Detector(path, score=0.02, **options) as detect:
        found = detect(resize(read_image(catalog.sample_photos()[0]), detect.spec)[0])
    exact = detect.precision == "fp32"  # INT8 kernels round differently from one CPU to the next
    np.testing.assert_allclose(found.scores[:5], expected["scores"], atol=1e-4 if exact else 0.01)
    alike = boxes.iou(np.array(expected["xyxy"]), found.xyxy) * np.equal.outer(expected["class_ids"], found.class_ids)
    assert alike.max(axis=1)[: 5 if exact else 1].min() > (0.995 if exact else 0.95)


@pytest.mark.parametrize(
    "name", ["model.safetensors", "model.onnx", "model.int8.onnx", "yolov8.onnx", "yolo26.onnx", "yolov8.int8.onnx"]
)
def test_a_model_of_format_1_finds_the_same(stored, name):
    assert_as_before(stored / name, device="cpu")


def test_an_onnx_file_of_format_1_gains_the_record_of_its_decoding_and_builds(stored, cli):
    path = cli("build-engine", stored / "model.onnx", "--device", "cpu", "-o", "new.onnx", "--json").json["path"]
    new = OnnxModel.read(Path(path))
    recorded = json.loads({each.key: each.value for each in new.proto.metadata_props}["edgedet_decoding"])
    assert (new.spec.format_version, recorded["boxes"], len(recorded["starts_at"])) == (2, "offsets", 6)


def test_sidecars_of_format_1_open_whole(stored, with_gpu, cli):
    with_gpu("10.3")
    assert_as_before(stored / "yolov8.engine")
    before = json.loads((stored / "unimported.engine.json").read_text())
    after = Plan.read(stored / "unimported.engine").sidecar.model_dump(mode="json")
    assert after["spec"]["inputs"] == before["spec"]["foreign_inputs"]
    assert {**after, "spec": None, "format_version": 1} == {**before, "spec": None}
    assert "Network alone" in cli("bench", stored / "unimported.engine", "--runs", 2).out


def test_a_report_of_format_1_opens_whole(stored, cli):
    before = json.loads((stored / "report.json").read_text())["results"]
    after = read_report(stored / "report.json").model_dump(mode="json")["results"]
    assert [{key: new[key] for key in old} for old, new in zip(before, after, strict=True)] == before
    assert cli("report", stored / "report.json", "-o", "page.html").status == 0
