import os
import platform
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgedet import Detector
from edgedet.backends.cpu_int8 import cpu_dialect
from edgedet.backends.onnxruntime.cpu import OnnxRuntimeRunner
from edgedet.backends.openvino import compiler, lowering
from edgedet.backends.openvino.first_layers import speed_up_first_layers
from edgedet.backends.openvino.runner import OpenVinoRunner
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.comparison import TOLERANCES, compare_detections
from edgedet.inference.resize import read_frames
from edgedet.quantise.int8 import calibrate
from tests.quantised import in_int8
from tests.support import PHOTOS, assert_same_boxes, write

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO is installed on x86-64 only")

WATCHED = """
import sys
touched = []
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.", "os.fork")) and touched.append(event))
from edgedet import Detector
for backend in ("openvino", "onnxruntime"):
    Detector(sys.argv[1], backend=backend, device="cpu")(sys.argv[2])
assert not touched and "openvino_telemetry" not in sys.modules, touched
"""


@on_x86
def test_openvino_is_the_default_and_agrees_with_onnx_runtime(quick_onnx):
    default, other = Detector(quick_onnx, device="cpu"), Detector(quick_onnx, device="cpu", backend="onnxruntime")
    assert (default.backend.name, other.backend.name) == ("openvino", "onnxruntime")
    assert_same_boxes(default(PHOTOS["astronaut"]), other(PHOTOS["astronaut"]), pixels=0.02)


@on_x86
def test_no_telemetry_is_sent_or_stored(quick_onnx, tmp_path):
    environment = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}  # not CI=true, which would switch it off for us
    subprocess.run([sys.executable, "-c", WATCHED, quick_onnx, PHOTOS["cat"]], env=environment, check=True)
    assert {path.relative_to(tmp_path).parts[:2] for path in tmp_path.glob("*/*")} == {(".cache", "edgedet")}
    assert [path.name for path in tmp_path.iterdir()] == [".cache"]


WITHOUT_VNNI = """
import sys
from edgedet import Detector
for model in sys.argv[2:]:
    detect = Detector(model, device="cpu")
    print(detect.backend.name, detect.precision, detect(sys.argv[1]).labels[0])
"""


@on_x86
def test_without_vnni_openvino_gets_7_bit_weights_and_other_engines_go_to_onnx_runtime(quick_onnx):
    model, photos, dialect = OnnxModel.read(quick_onnx), list(PHOTOS.values()), cpu_dialect(seven_bits=False)
    calibration = calibrate(model, list(read_frames(photos, model.spec)), dialect)["percentile"]
    write(Path("eight.onnx"), calibration.plan(model, dialect).graph.to_bytes())
    command = [sys.executable, "-c", WITHOUT_VNNI, PHOTOS["cat"], "edgedet-n-voc", "eight.onnx"]
    done = subprocess.run(command, env={**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["openvino int8 cat", "onnxruntime int8 cat"], done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_over_ten_thousand_frames(cli):
    cli("export", "edgedet-n:size=64,classes=1", "-o", "m.onnx")
    script = """
import numpy as np
from pathlib import Path
from edgedet import Detector
detect, frame = Detector("m.onnx", score=0, device="cpu"), np.zeros((120, 160, 3), np.uint8)
for frames in (500, 10_000):
    for _ in range(frames):
        detect(frame)
    print(Path("/proc/self/statm").read_text().split()[1])
"""
    before, after = map(
        int, subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()
    )
    assert (after - before) * 4096 < 2e6


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_the_fast_front_changes_no_result_and_leaves_no_float_pass_over_the_pixels(shipped_model, precision):
    photos = list(PHOTOS.values())
    dialect, model = cpu_dialect(seven_bits=False), shipped_model
    if precision == "int8":
        model = in_int8(model, dialect, "percentile")
    fast = replace(model, proto=speed_up_first_layers(model.proto))
    operators = [node.op_type for node in fast.proto.graph.node]
    assert "AveragePool" not in operators and (operators[0] == "Cast") is (precision == "fp32")
    pairs = [
        (OnnxRuntimeRunner(model).run(each), OnnxRuntimeRunner(fast).run(each))
        for each in read_frames(photos[:2], model.spec)
    ]
    assert compare_detections(pairs, model.spec, TOLERANCES[precision]).is_within(TOLERANCES[precision])


@on_x86
def test_fewer_nodes_change_no_value(quick_onnx, monkeypatch):
    model, photos = OnnxModel.read(quick_onnx), [PHOTOS["cat"]]
    model = in_int8(model, cpu_dialect(seven_bits=True), photos=photos)
    (frame,) = read_frames(photos, model.spec)
    nodes, found = len(lowering.lower(model)[0].graph.node), OpenVinoRunner.of(model).run(frame)
    monkeypatch.setattr(lowering, "with_fewer_nodes", lambda proto: proto)
    assert nodes < 0.9 * len(lowering.lower(model)[0].graph.node)
    np.testing.assert_equal(tuple(found), tuple(OpenVinoRunner.of(model).run(frame)))


@on_x86
def test_a_build_compiles_each_graph_once(cli):
    compiler.int8_is_exact()
    compiler._compile_once.cache_clear()
    built = cli("build-engine", "edgedet-n-voc", "--int8", "--calib", PHOTOS["cat"].parent, "--device", "cpu")
    assert "times as fast as FP32" in built.out
    assert compiler._compile_once.cache_info().misses == len(["fp32", "int8"])


@on_x86
@pytest.mark.parametrize("name", ["dualnet-300:size=64", "edgedet-n:size=64"])
def test_openvino_runs_every_convolution_of_an_int8_engine_on_integers(cli, name):
    (result,) = cli("bench", name, "--int8", "--device", "cpu", "--profile", "--runs", 2, "--json").json["results"]
    assert result["backend"] == "openvino"
    assert {layer["precision"] for layer in result["layers"] if layer["macs"]} == {"int8"}


@on_x86
@pytest.mark.parametrize("floor", [0, 0.05])
def test_choosing_boxes_on_the_host_gives_what_the_graph_gives(quick_onnx, floor):
    model = OnnxModel.read(quick_onnx)
    (frame,) = read_frames([PHOTOS["astronaut"]], model.spec)
    graph, (host,) = OnnxRuntimeRunner(model).run(frame), OpenVinoRunner.of(model).run_batch(frame, floor)
    assert len(host.scores) == (graph.scores >= floor).sum() > 5
    np.testing.assert_allclose(host.scores, graph.scores[: len(host.scores)], atol=1e-4)
    np.testing.assert_allclose(host.xyxy[:6], graph.xyxy[:6], atol=0.01)
    assert host.class_ids[:6].tolist() == graph.class_ids[:6].tolist()
