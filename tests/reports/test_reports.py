import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgedet import boxes
from edgedet.bench.measure import benchmark
from edgedet.bench.regression import regressions
from edgedet.data.dataset import FoundImage, LabelledBox, Sample
from edgedet.data.reader import read_dataset
from edgedet.detections import Detections
from edgedet.devices.energy import Energy
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxModel
from edgedet.metrics.diagnosis import diagnose
from edgedet.reports import runs
from tests.support import PHOTOS, skip_outside_ci, voc_xml, write

HOSTILE = {"cat": "<script>document.title='ran'</script>", "person": "=1+1", "cow": "$(x) \x1b[2J|*"}


@pytest.fixture(scope="module")
def hostile(quick_onnx, tmp_path_factory):
    """A model and a data set whose classes, and whose own names, try to be code."""
    folder, model = tmp_path_factory.mktemp("hostile"), OnnxModel.read(quick_onnx)
    spec = model.spec.replace(classes=[HOSTILE.get(name, name) for name in model.spec.classes])
    for photo, label, box in (("cat", "cat", (20, 5, 420, 295)), ("astronaut", "person", (1, 1, 40, 8))):
        write(folder / "<i>data" / f"{photo}.jpg", PHOTOS[photo].read_bytes())
        write(folder / "<i>data" / f"{photo}.xml", voc_xml([(HOSTILE[label], *box)]))
    return write(folder / "m.onnx", replace(model, spec=spec).to_bytes()), folder / "<i>data"


@pytest.fixture(scope="module")
def report(hostile):
    measured = benchmark([hostile[0]], BuildRequest(device="cpu"), data=hostile[1], runs=5, profile=True)
    (result,) = measured.results
    energy = Energy(
        **dict.fromkeys(Energy.model_fields) | {"source": "a meter", "readings": 9, "millijoules_per_image": 40}
    )
    others = [result.replace(model=name, hardware=name, energy=energy) for name in HOSTILE.values()]
    return measured.replace(results=[result, *others])


def test_saved_runs_merge_and_names_stay_text(cli, report):
    write(Path("a.json"), report.replace(results=report.results[:1]).model_dump_json())
    write(Path("b.json"), report.replace(results=report.results[1:]).model_dump_json().encode("utf-16"))
    assert cli("report", "a.json", "b.json", *(f"-oall.{each}" for each in ("csv", "md", "json", "html"))).status == 0
    assert json.loads(Path("all.json").read_text()) == report.model_dump(mode="json")
    rows = list(csv.DictReader(Path("all.csv").read_text().splitlines()))
    assert [row["Model"] for row in rows[1:]] == [HOSTILE["cat"], "'=1+1", HOSTILE["cow"]]
    assert float(rows[0]["p50 ms"]) == round(report.results[0].latency_ms.p50, 2)
    markdown = Path("all.md").read_text()
    assert (
        r"\<script\>" in markdown and len({line.replace(r"\|", "").count("|") for line in markdown.splitlines()}) == 1
    )
    assert "\x1b[2J" not in cli("report", "b.json").out
    assert cli("report", "a.json", "-o", "a.json").refused("a.json is an input")
    for content in (b"", b"[]", b'{"results": 3}', Path("a.json").read_bytes()[:300]):
        assert cli("report", write(Path("bad.json"), content)).refused("bad.json")


def test_class_names_stay_text_in_predicts_outputs(cli, hostile):
    model, data = hostile
    shown = cli("predict", model, data, "--score", 0, "--save", "out", "--yolo", "out", "--coco", "c.json")
    assert all(name.partition("\x1b")[0] in shown.out for name in HOSTILE.values()) and "\x1b" not in shown.out
    assert set(HOSTILE.values()) <= {each["name"] for each in json.loads(Path("c.json").read_text())["categories"]}
    assert {HOSTILE["cat"], HOSTILE["person"]} <= set(read_dataset(Path("out")).classes)


def test_the_pages_in_a_real_browser(cli, report, hostile, tmp_path):
    if not shutil.which("chromium"):
        skip_outside_ci("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    cli("report", write(Path("run.json"), report.model_dump_json()), "-o", "bench.html")
    cli("eval", hostile[0], "--data", hostile[1], "--report", "eval.html")
    with sync_playwright() as playwright:
        page, fetched = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((tmp_path / "bench.html").as_uri())
        assert page.locator("#results td:nth-child(2)").all_text_contents()[1:] == list(HOSTILE.values())
        assert [page.locator(each).count() for each in ("script, i", "circle", "polyline")] == [0, 4, 4]
        assert all(each.bounding_box()["height"] > 200 for each in page.locator("polyline").all())
        names = page.locator("text.name")
        assert names.all_text_contents()[0] == "m.onnx" and names.count() == 4
        places = [each.bounding_box() for each in names.all()]
        xyxy = np.array([(p["x"], p["y"] + 3, p["x"] + p["width"], p["y"] + p["height"] - 3) for p in places])
        assert np.count_nonzero(boxes.intersections(xyxy, xyxy)) == 4  # the points coincide, and their names must not
        assert "40.0" in page.inner_text("body") and "backbone.19" in page.inner_text("details")
        page.goto((tmp_path / "eval.html").as_uri())
        assert page.locator(".class").all_text_contents() == [HOSTILE["cat"], HOSTILE["person"]]
        assert page.locator("script, i").count() == 0 and page.title() != "ran"
        assert "astronaut.jpg: 1 missed" in page.inner_text("body") and page.locator("image").first.is_visible()
        crop = page.locator("#missed figure", has_text="astronaut.jpg")
        assert crop.locator(".missed").bounding_box()["width"] > 70 and crop.locator("svg text").count() == 0
    assert len([url for url in fetched if not url.startswith("data:")]) == 2


def test_a_regression_is_slower_or_less_accurate_on_the_same_hardware(report):
    old = report.results[0]

    def against_old(**changes):
        return regressions(report.replace(results=[old.replace(**changes)]), report, 10, "old.json")

    def slowed(factor):
        return old.latency_ms.replace(p50=old.latency_ms.p50 * factor)

    assert against_old(latency_ms=slowed(1.09)) == against_old(model="renamed.onnx") == []
    assert "longer" in against_old(latency_ms=slowed(1.11))[0]
    assert "mAP" in against_old(accuracy=old.accuracy.replace(map=old.accuracy.map - 0.01))[0]
    for changes in ({"hardware": "another"}, {"accuracy": None}):
        with pytest.raises(EdgedetError, match=r"old\.json"):
            against_old(**changes)


def test_bench_fails_on_a_regression_and_still_writes_its_report(cli, report, hostile):
    instant = report.results[0].replace(accuracy=None, latency_ms=report.results[0].latency_ms.replace(p50=1e-6))
    write(Path("old.json"), report.replace(results=[instant]).model_dump_json())
    result = cli("bench", hostile[0], "--device", "cpu", "--runs", 2, "--baseline", "old.json", "--report", "new.html")
    assert result.refused("regression", "old.json") and Path("new.html").exists()


def test_the_diagnosis_of_a_known_case():
    def box(place):
        return [20.0 * place, 0, 20.0 * place + 10, 10]

    labelled = [LabelledBox("a", box(0)), LabelledBox("a", box(1)), LabelledBox("b", box(2)), LabelledBox("b", box(3))]
    sample = Sample.of("s", None, FoundImage(None, None), [*labelled, LabelledBox("b", box(4), difficult=True)])
    # A hit, a confusion, a hit on a difficult object, a hit, and two weak false alarms.
    xyxy, scores = np.array([box(place) for place in (0, 1, 4, 2, 7, 8)]), np.array([0.9, 0.8, 0.7, 0.6, 0.2, 0.1])
    found = diagnose([sample], [Detections(xyxy, scores, np.array([0, 1, 1, 1, 0, 0]), ("a", "b"))], 0.2)
    assert found.confusion.tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 0]]
    mistakes = [(each.xyxy[0] / 20, *each[2:]) for each in (*found.false, *found.confused, *found.missed)]
    assert mistakes == [(7, None, "a", 0.2), (1, "a", "b", 0.8), (3, "b", None, 0)]
    assert found.curves["a"][[0, 50, 51], 1].tolist() == [1, 1, 0]


def test_a_report_replaces_only_what_edgedet_wrote(report):
    paths = [Path(f"run.{suffix}") for suffix in ("html", "md", "csv", "json")]
    for _ in range(2):
        with runs.reserving(paths):
            runs.write_report(report, paths)
    with pytest.raises(EdgedetError, match="is an input"), runs.reserving(paths, inputs=["run.json"]):
        pass
    for path in paths:
        write(path, '{"images": [], "results": 1}')
        with pytest.raises(EdgedetError, match="did not write it"), runs.reserving([path]):
            pass
