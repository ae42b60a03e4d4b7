import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from edgedet import Detector
from tests.doubles.board import BOARDS, ROOT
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


@pytest.mark.parametrize("name", ["nano", "xavier-nx"])
def test_under_python_3_6_the_bundle_gives_detectors_boxes(cli, board, quick_onnx, tensorrt_api, tmp_path, name):
    if "EDGEDET_PYTHON36" not in os.environ:
        skip_outside_ci("EDGEDET_PYTHON36 does not name a Python 3.6 with tests/requirements-py36.txt")

    def on_the_board(release, sm, *images):
        command = [
            os.environ["EDGEDET_PYTHON36"],
            "-B",
            "-c",
            ON_THE_BOARD,
            tensorrt_api,
            release,
            sm,
            tmp_path / "m-bundle/detector.py",
            *images,
        ]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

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
