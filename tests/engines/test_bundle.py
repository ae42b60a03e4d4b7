import json
import os
import shutil
import subprocess
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

from edgedet import Detector, install
from edgedet.backends.registry import reference_runner
from edgedet.backends.tensorrt.plan import Plan
from edgedet.backends.tensorrt.standalone import check, detector
from edgedet.engines.bundle import bundle
from edgedet.engines.request import BuildRequest
from edgedet.errors import has_extra
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.comparison import ON_A_GPU, compare_detections
from edgedet.inference.pipeline import Pipeline
from edgedet.inference.resize import read_frames, resize_all
from tests.doubles.board import SYSFS_MHZ
from tests.doubles.plans import VERSIONS, read_plan
from tests.importing.graphs import Yolov8, write_graph
from tests.support import PHOTOS, assert_same_boxes, skip_outside_ci, small_spec


@pytest.fixture
def python36():
    if "EDGEDET_PYTHON36" not in os.environ:
        skip_outside_ci("EDGEDET_PYTHON36 does not name a Python 3.6 with tests/requirements-py36.txt")
    return os.environ["EDGEDET_PYTHON36"]


@pytest.fixture
def on_the_board(board, python36, tensorrt_api):
    """Makes the board one of a kind, and runs a script in its Python 3.6."""

    def run(name, *command, fault="", api=tensorrt_api):
        board.become(name, fault).with_tensorrt_in_python(api, python36)
        environment = {**os.environ, "PATH": f"{board.programs}:{os.environ['PATH']}", "TMPDIR": str(board.temporary)}
        return subprocess.run(["python3", *map(str, command)], env=environment, capture_output=True, text=True)

    return run


@pytest.fixture(scope="module")
def two_photos(tmp_path_factory):
    """Whichever of them is checked on, it is large and says where it was taken."""
    folder, exif = tmp_path_factory.mktemp("photos"), Image.Exif()
    exif[270] = "private place"
    for name in ("cat", "astronaut"):
        Image.open(PHOTOS[name]).resize((2400, 2000)).save(folder / f"private-{name}.jpg", exif=exif)
    return folder


@pytest.fixture(scope="module")
def int8_kit(tmp_path_factory):
    return bundle("edgedet-n-voc", tmp_path_factory.mktemp("kit"), BuildRequest("int8", "xavier-nx"))


def test_under_python_3_6_the_bundle_gives_detectors_boxes(cli, board, quick_onnx, on_the_board):
    board.become("xavier-nx")
    cli("build-engine", quick_onnx, "--fp16", "--host", "board", "-o", "m.engine")
    assert cli("bundle", "m.engine").status == 0
    assert {path.name for path in Path("m-bundle").iterdir()} == {"model.engine", "model.engine.json", "detector.py"}
    photos = [PHOTOS["cat"], PHOTOS["astronaut"], PHOTOS["cameraman"]]
    done = on_the_board("xavier-nx", "m-bundle/detector.py", *photos)
    assert done.returncode == 0, done.stderr
    for line, photo in zip(done.stdout.splitlines(), photos, strict=True):
        assert_same_boxes(SimpleNamespace(**json.loads(line)), Detector(quick_onnx)(cv2.imread(str(photo))), pixels=1)
    assert "but this board has 8.6.1" in on_the_board("orin-nx", "m-bundle/detector.py").stderr
    assert cli("bundle", "m.engine").refused("already exists")
    assert cli("bundle", "m.engine", "--int8").refused("already built")
    assert cli("bundle", quick_onnx).refused("not an engine", "--device", "build-engine")


@pytest.mark.parametrize(("name", "release"), [("nano", "8.2"), ("xavier-nx", "8.5"), ("orin-nano", "10.3")])
def test_a_kit_runs_to_its_report_under_python_3_6(cli, quick_onnx, two_photos, on_the_board, name, release):
    flags = ["--fp16"] if name == "nano" else ["--int8"]
    written = cli("bundle", quick_onnx, "--device", name, *flags, "--calib", two_photos, "-o", "a $(kit)")
    assert f"copies of 1 of your images from {two_photos}" in written.out
    kit = Path("a $(kit)")
    assert "Copies of 1 images" in (kit / "README.md").read_text()
    for path in filter(Path.is_file, kit.rglob("*")):
        assert b"private" not in path.read_bytes() and str(two_photos.parent).encode() not in path.read_bytes()

    done = on_the_board(name, kit / "run.py", "--runs", 3)
    assert done.returncode == 0 and "detections agree" in done.stdout, done.stderr
    (result,) = cli("report", kit / "report.json", "--json").json["results"]
    assert (result["backend"], result["backend_version"]) == ("tensorrt", VERSIONS[release])
    assert (result["precision"], result["runs"], result["energy"]["gpu_mhz"]) == (flags[0][2:], 3, SYSFS_MHZ)
    assert list(result["stages_ms"]) == ["resize", "network", "nms"] and "Jetson" in result["hardware"]
    assert Plan.read(kit / "model.engine").sidecar.checked_on_gpu in done.stdout
    assert json.loads(on_the_board(name, kit / "detector.py", PHOTOS["cat"]).stdout)["labels"][0] == "cat"


def test_a_kit_keeps_a_failing_layer_in_float_and_needs_no_tensorrt_in_python(int8_kit, on_the_board, cli):
    kit = Path(shutil.copytree(int8_kit, "kit"))
    layer = next(name for name in json.loads((kit / "kit.json").read_text())["builds"][0]["float_forms"])
    done = on_the_board("xavier-nx", kit / "run.py", "--runs", 3, fault=f"layers:{layer}", api=None)
    assert done.returncode == 0, done.stderr
    first, second, *_ = cli("report", kit / "report.json", "--json").json["results"][0]["warnings"]
    assert f"no INT8 kernel for {layer}" in first and install.DLA_COMPILER in second


def test_a_kit_that_fails_leaves_no_engine_and_no_report(int8_kit, on_the_board):
    kit = Path(shutil.copytree(int8_kit, "kit"))

    def refusal(name, fault=""):
        done = on_the_board(name, kit / "run.py", fault=fault)
        assert done.returncode and "Traceback" not in done.stderr
        assert not [*kit.glob("*.engine*"), *kit.glob("report*")]
        return done.stderr

    assert "The engine differs" in refusal("xavier-nx", "scores")
    assert "failure.log" in refusal("xavier-nx", "build") and "RUNNING" in (kit / "failure.log").read_text()
    assert "This kit is for the Jetson Xavier NX" in refusal("nano")
    (kit / "images/1.jpg").write_bytes(b"")
    assert "1.jpg is missing or damaged" in refusal("xavier-nx")


def test_a_kit_never_writes_into_a_folder_that_holds_files(cli, int8_kit):
    assert cli("bundle", "edgedet-n-voc", "--device", "nano", "-o", int8_kit).refused("already exists")
    assert cli("bundle", "dualnet-300-voc", "--device", "thor", "--int8", "--calib", "none").refused("none")
    assert not list(Path().iterdir())


def test_a_kits_int8_graph_builds_in_real_tensorrt_rtx_even_with_a_layer_in_float(int8_kit):
    if not has_extra("rtx"):
        skip_outside_ci("TensorRT-RTX is not installed")
    import tensorrt_rtx_bindings as trt

    chosen = json.loads((int8_kit / "kit.json").read_text())["builds"][-1]
    graph = (int8_kit / chosen["graph"]).read_bytes()
    edited = graph.replace(*map(bytes.fromhex, chosen["float_forms"]["shrink.0"]))
    assert edited != graph and b"QuantizeLinear" in graph
    logger = trt.Logger(trt.Logger.ERROR)
    for each in (graph, edited):
        onnx.checker.check_model(each)
        builder = trt.Builder(logger)
        network = builder.create_network(0)
        parser = trt.OnnxParser(network, logger)
        assert parser.parse(each) and builder.build_serialized_network(network, builder.create_builder_config())


@pytest.mark.parametrize(("gain", "shift"), [(1, 0), (0.97, 1), (0.8, 0), (1, 9)])
def test_a_kit_checks_by_the_same_rule_as_a_build(quick_onnx, gain, shift):
    model = OnnxModel.read(quick_onnx)
    expected = list(map(reference_runner(model).run, read_frames(PHOTOS.values(), model.spec)))
    pairs = [(each, each._replace(xyxy=each.xyxy + shift, scores=each.scores * gain)) for each in expected]
    agreement = compare_detections(pairs, model.spec, ON_A_GPU)
    assert check.compare(pairs, dict(model.spec), asdict(ON_A_GPU)) == (agreement.is_within(ON_A_GPU), str(agreement))


@pytest.mark.parametrize("rule", ["stretch", "stretch-smooth", "letterbox", "letterbox-corner"])
@pytest.mark.parametrize("shape", [(50, 70), (391, 193), (1080, 1920)])
def test_the_runner_resizes_as_edgedet_does(rule, shape):
    spec, bgr = small_spec(resize=rule), np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)
    reduced, size = Pipeline(SimpleNamespace(spec=spec, caps_candidates=False)).load(bgr)
    detector.resize(bgr, pixels := np.full((96, 96, 3), 114, np.uint8), rule)
    np.testing.assert_array_equal(pixels, resize_all([reduced], spec, [size])[0])


def test_an_imported_model_reaches_a_nano_in_fp16_with_its_decoding_in_fp32(cli, board, tensorrt_api, on_the_board):
    write_graph(Yolov8, "yolo.onnx")
    cli("import", "yolo.onnx")
    build = ("build-engine", "yolo.edgedet.onnx", "--fp16", "--host", "board", "-o", "m.engine")
    board.become("nano")
    assert cli(*build).refused("yolo.edgedet.onnx", "python3-libnvinfer")

    board.with_tensorrt_in_python(tensorrt_api)
    assert "detections agree" in cli(*build, "--json").json["checked_on_gpu"]
    settings, graph = read_plan(Path("m.engine").read_bytes())
    pinned = {node.op_type for node in onnx.load_from_string(graph).graph.node if node.name in settings["pinned"]}
    assert {"Softmax", "Sub", "Add"} <= pinned and "Conv" not in pinned and settings["workspace_mib"] == 1000

    cli("bundle", "m.engine")
    cv2.imwrite(photo := str(Path("strip.png").resolve()), cv2.imread(str(PHOTOS["astronaut"]))[:, :204])
    found = json.loads(on_the_board("nano", "m-bundle/detector.py", photo).stdout)
    assert_same_boxes(SimpleNamespace(**found), Detector("yolo.edgedet.onnx")(photo), pixels=0.1)
