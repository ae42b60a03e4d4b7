import hashlib
import json

import pytest

from edgedet.errors import has_extra
from tests.support import PHOTOS, SHIPPED

needs_rtx = pytest.mark.skipif(not has_extra("rtx"), reason="TensorRT-RTX is published for x86-64 Linux only")


def cost_of(cli, model):
    described = cli("info", model, "--json").json
    return described["parameters"], described["macs"], described["layers"]


@needs_rtx
def test_a_real_fp16_plan_is_left_as_tensorrt_wrote_it(cli, shipped_onnx, tmp_path, monkeypatch):
    import tensorrt_rtx_bindings as trt

    built, build = [], trt.Builder.build_serialized_network
    monkeypatch.setattr(trt.Builder, "build_serialized_network", lambda *args: built.append(build(*args)) or built[-1])
    result = cli("build-engine", shipped_onnx, "--fp16", "--device", "rtx", "-o", "m.engine", "--json").json
    plan, sidecar = (tmp_path / "m.engine").read_bytes(), json.loads((tmp_path / "m.engine.json").read_text())
    assert plan == bytes(built[0]) and 10e6 < len(plan) < 25e6
    assert sidecar["plan_sha256"] == hashlib.sha256(plan).hexdigest()
    assert (sidecar["format_version"], sidecar["spec"]["precision"]) == (2, "fp16")
    assert result["check"]["detections"] > 0
    assert cost_of(cli, "m.engine") == cost_of(cli, shipped_onnx) == cost_of(cli, SHIPPED)

    (tmp_path / "m.engine").write_bytes(plan[:-1])
    assert cli("predict", "m.engine", PHOTOS["cat"]).refused("m.engine", "edgedet build-engine", "--fp16")
    (tmp_path / "m.engine.json").unlink()
    assert cli("info", "m.engine").refused("m.engine.json")


def test_dualnet_scores_its_floor_on_real_photos(cli, shipped_onnx, real_data):
    assert cli("eval", shipped_onnx, "--data", real_data / "voc2007-320", "--json").json["map"] >= 0.52


@pytest.mark.parametrize(("name", "floor"), [("edgedet-n-coco", 0.225), ("edgedet-s-coco", 0.26)])
def test_the_coco_weights_score_their_floor_on_real_photos(cli, real_data, name, floor):
    assert cli("eval", name, "--data", real_data / "coco-tiny", "--split", "val", "--json").json["map"] >= floor


def test_the_int8_engine_keeps_its_accuracy_on_real_photos(cli, real_data):
    voc, model = real_data / "voc2007-320", "edgedet-n-voc"
    built = cli("build-engine", model, "--int8", "--calib", voc, "--device", "cpu", "--json").json
    check = built["check"]
    assert (check["measure"], check["images"]) == ("labels", 200) and check["drop_interval"][0] <= check["drop"]
    fp32, int8 = (
        cli("eval", *each, "--data", voc, "--metric", "voc", "--json").json["map"]
        for each in ([model, "--fp32"], [built["path"]])
    )
    assert fp32 >= 0.6 and int8 > fp32 - 0.01
    assert cost_of(cli, built["path"]) == cost_of(cli, model)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--int8"], ["--calib"]),
        (["--int8", "--calib", "nowhere"], ["nowhere"]),
        (["--fp16", "--int8"], ["only one"]),
        (["--fp16", "--device", "cpu"], ["--int8"]),
        (["--device", "tpu"], ["tpu", "cpu"]),
    ],
)
def test_a_request_that_cannot_be_met_writes_nothing(cli, shipped_onnx, flags, words):
    before = set(shipped_onnx.parent.iterdir())
    assert cli("build-engine", shipped_onnx, *flags).refused(*words)
    assert set(shipped_onnx.parent.iterdir()) == before


@needs_rtx
@pytest.mark.parametrize("flags", [["--fp32"], ["--fp16"], ["--int8"]], ids=["fp32", "fp16", "int8"])
@pytest.mark.parametrize("model", [SHIPPED, "edgedet-n-voc", "fire-frd:size=414x125"])
def test_real_plans_in_every_precision(cli, tmp_path, model, flags):
    result = cli("build-engine", model, *flags, "--device", "rtx", "--json").json
    sidecar = json.loads((tmp_path / f"{result['path']}.json").read_text())
    assert sidecar["spec"]["precision"] == result["precision"] == flags[0][2:]
    assert (tmp_path / result["path"]).stat().st_size > sidecar["cost"]["parameters"]


@needs_rtx
def test_a_real_plan_with_a_batch(cli):
    result = cli("build-engine", "dualnet-512:size=128", "--fp32", "--batch", 4, "--device", "rtx", "--json").json
    assert cli("info", result["path"], "--json").json["batch"] == 4
