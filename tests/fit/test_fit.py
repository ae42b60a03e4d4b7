import json
from pathlib import Path

import pytest

from edgedet import Detector, Model
from edgedet.fit import run
from edgedet.train.loop import Loop
from edgedet.train.trainer import Trainer
from tests.support import PHOTOS, write

NANO = "edgedet-n-voc"
pytestmark = pytest.mark.usefixtures("quick_fit")


def test_it_leaves_an_engine_within_the_budget_and_a_page(squares):
    engine = Model(NANO).fit(squares, max_ms=5000, minutes=1, out="run", device="cpu")
    result, detect = engine.result, Detector(engine)
    assert (set(detect.classes), detect.spec.input_wh) == ({"red", "green"}, result.chosen.size_wh)
    assert result.learnt and result.within_budget and 0 < result.latency_ms.p50 <= result.latency_ms.p90
    assert result.map == engine.evaluate(squares).map and result.split == "test"
    assert all(path.is_file() for path in (result.checkpoint, result.onnx))
    page = result.page.read_text()
    assert "<b>chosen</b>" in page and "within the budget" in page and "Missed objects" in page


@pytest.mark.parametrize("name", ["edgedet-n:classes=1", "edgedet-n:classes=4", "edgedet-s:classes=2"])
def test_a_candidate_finds_no_boxes_that_would_add_to_its_time(name):
    assert not len(Detector(name, backend="pytorch")(PHOTOS["astronaut"]))


def test_when_nothing_fits_nothing_is_trained(cli, squares):
    flags = ["--data", squares, "--model", NANO, "--minutes", 1, "--out", "run", "--device", "cpu"]
    assert cli("fit", *flags, "--max-ms", 0.001).refused("Nothing runs within 0.001 ms", "takes")
    assert cli("fit", *flags).refused("--max-ms") and not Path("run").exists()
    mine = write(Path("run/best.onnx"), "mine")
    assert cli("fit", *flags, "--max-ms", 10).refused("best.onnx") and mine.read_text() == "mine"


def test_on_a_board_it_resumes_without_timing_again_and_reports_a_miss(cli, board, squares, quick_fit, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    board.become("nano")
    quick_fit.write_text("{steps: 2, batch_size: 2}")
    start = ["fit", "--data", squares, "--model", NANO, "--max-ms", 1000, "--minutes", 1, "--host", "board"]
    with monkeypatch.context() as patch:
        patch.setattr(run, "_finish", interrupt)
        assert cli(*start, "--out", "run").status != 0
    assert cli(*start, "--out", "run").refused("--resume")
    assert cli("fit", "--out", "run", "--resume", "--max-ms", 7).refused("another --max-ms")
    assert cli("fit", "--out", "run", "--resume", "--model", "edgedet-s-voc").refused("another --model")

    plan = json.loads(Path("run/fit.json").read_text())
    write(Path("run/fit.json"), json.dumps({**plan, "max_ms": 0.01}))
    monkeypatch.setattr(run, "search", None)
    outcome = cli("fit", "--out", "run", "--resume", "--json")
    result = json.loads(outcome.out)
    assert outcome.refused("misses the budget") and result["candidates"] == plan["candidates"]
    assert (result["engine"], result["scored"]) == ("run/best.fp16.engine", "best.onnx")
    assert board.logins() == 2


def test_an_engine_that_learnt_nothing_is_not_recommended(cli, squares, monkeypatch):
    monkeypatch.setattr(Trainer, "step", lambda *_: {"class_loss": 0.0})
    monkeypatch.setattr(Loop, "_progress", lambda *_: 1.0)
    flags = ["--data", squares, "--model", NANO, "--minutes", 1, "--max-ms", 5000, "--out", "run", "--device", "cpu"]
    outcome = cli("fit", *flags)
    assert outcome.status == 1 and "Next:" not in outcome.out
    assert "learnt almost nothing" in outcome.err and "Do not use this engine" in outcome.err
    assert "Do not use this engine" in Path("run/fit.html").read_text()
