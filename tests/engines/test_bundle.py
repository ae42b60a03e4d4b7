import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import cv2
import onnx
import pytest

from edgedet import Detector
from edgedet.backends.tensorrt.standalone import builder
from tests.doubles.board import BOARDS, ROOT
from tests.doubles.plans import read_plan
from tests.importing.graphs import Yolov8, write_graph
from tests.support import PHOTOS, assert_same_boxes, skip_outside_ci

ON_THE_BOARD = """
import runpy, sys, types
assert sys.version_info[:2] == (3, 6)
from tests.doubles.gpu import Card
from tests.doubles.pycuda_driver import make_pycuda
from tests.doubles.tensorrt import make_tensorrt
api, release, sm = sys.argv[1:4]
card = Card("Jetson", sm)
driver = make_pycuda(card)
sys.modules["tensorrt"] = make_tensorrt(api, release, card)
sys.modules.update({"pycuda": types.SimpleNamespace(driver=driver), "pycuda.driver": driver})
sys.argv = sys.argv[4:]
runpy.run_path(sys.argv[0], run_name="__main__")
assert card.depth == 0
"""


@pytest.fixture
def python36():
    if "EDGEDET_PYTHON36" not in os.environ:
        skip_outside_ci("EDGEDET_PYTHON36 does not name a Python 3.6 with tests/requirements-py36.txt")
    return os.environ["EDGEDET_PYTHON36"]


@pytest.fixture
def on_the_board(python36, tensorrt_api, tmp_path):
    def run(release, sm, *images):
        command = [python36, "-B", "-c", ON_THE_BOARD, tensorrt_api, release, sm, tmp_path / "m-bundle/detector.py"]
        return subprocess.run([*command, *images], cwd=ROOT, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("name", ["nano", "xavier-nx"])
def test_under_python_3_6_the_bundle_gives_detectors_boxes(cli, board, quick_onnx, on_the_board, name):
    board.become(name)
    cli("build-engine", quick_onnx, "--fp16", "--host", "board", "-o", "m.engine")
    assert cli("bundle", "m.engine").status == 0
    assert {path.name for path in Path("m-bundle").iterdir()} == {"model.engine", "model.engine.json", "detector.py"}
    *_, sm, release = BOARDS[name]
    photos = [PHOTOS["cat"], PHOTOS["astronaut"], PHOTOS["cameraman"]]
    done = on_the_board(release, sm, *photos)
    assert done.returncode == 0, done.stderr
    for line, photo in zip(done.stdout.splitlines(), photos, strict=True):
        assert_same_boxes(SimpleNamespace(**json.loads(line)), Detector(quick_onnx)(photo), pixels=1)
    assert "but this board has 8.6.1" in on_the_board("8.6", sm).stderr
    assert cli("bundle", "m.engine").refused("already exists")
    assert cli("bundle", quick_onnx).refused("not an engine", "build-engine")


def test_an_imported_model_reaches_a_nano_in_fp16_with_its_decoding_in_fp32(
    cli, board, tensorrt_api, python36, on_the_board
):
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
    subprocess.run([python36, "-B", "-c", "import builder"], cwd=Path(builder.__file__).parent, check=True)

    cli("bundle", "m.engine")
    cv2.imwrite(photo := str(Path("strip.png").resolve()), cv2.imread(str(PHOTOS["astronaut"]))[:, :204])
    found = json.loads(on_the_board("8.2", "5.3", photo).stdout)
    assert_same_boxes(SimpleNamespace(**found), Detector("yolo.edgedet.onnx")(photo), pixels=0.1)
