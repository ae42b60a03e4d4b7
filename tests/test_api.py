"""The Python API, as a program uses it."""

import logging
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgedet
from edgedet import Detections, Detector, EdgedetError, Model
from edgedet.backends.onnxruntime.cpu import OnnxRuntimeRunner
from edgedet.bench.accuracy import evaluate
from edgedet.bench.info import describe
from edgedet.bench.measure import benchmark
from edgedet.data.images import read_image
from edgedet.engines.build import build_engine
from edgedet.engines.request import BuildRequest
from edgedet.export.api import export
from edgedet.graph.onnx_file import OnnxModel
from tests.importing.graphs import Yolov8, write_graph
from tests.support import PHOTOS, assert_same_boxes

NANO = "edgedet-n-voc"


@pytest.fixture(scope="module")
def detect():
    with Detector(NANO, device="cpu") as detector:
        yield detector


def test_the_whole_road_as_methods(squares):
    trained = Model(NANO).train(str(squares), out="run", epochs=12, size=96)
    engine = trained.build_engine(precision="int8", calib=str(squares), device="cpu")
    assert (trained.path, engine.path) == (Path("run/best.safetensors"), Path("run/best.int8.onnx"))
    assert trained.evaluate(squares, split="val").map == pytest.approx(trained.result.map50, abs=1e-3)
    scored, timed = engine.evaluate(str(squares)), engine.benchmark(runs=2)
    assert (scored.precision, scored.split, timed.precision, timed.input_wh) == ("int8", "test", "int8", (96, 96))
    assert set(Detector(engine).classes) == {"red", "green"}
    assert trained.export().path == Path("run/best.onnx")


def test_a_size_may_be_a_number_a_pair_or_text():
    sizes = [describe("edgedet-n", size=size)[0].input_wh for size in (96, (96, 96), "96x96")]
    assert sizes == [(96, 96)] * 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Detector(None), "must be a path"),
        (lambda: Detector(NANO, score="high"), "score must be a number"),
        (lambda: Detector(NANO, precision="int4"), "fp32, fp16, int8"),
        (lambda: Detector(NANO, backend="tvm"), "no backend 'tvm'"),
        (lambda: Detector(NANO, classes=[20]), "id from 0 to 19"),
        (lambda: Detector(NANO, size=7), "A size is"),
        (lambda: Detector(NANO)(42), "not int"),
        (lambda: BuildRequest(batch=0), "batch must be"),
        (lambda: build_engine(NANO, "int8"), "must be a BuildRequest"),
        (lambda: export(NANO, 3), "must be a path"),
        (lambda: evaluate(NANO, "nowhere"), "nowhere"),
        (lambda: benchmark([]), "at least one model"),
        (lambda: benchmark(NANO, runs=0), "runs must be"),
        (lambda: Model("nowhere.onnx"), "does not exist"),
        (lambda: Model(NANO).export(opset=17), "no option 'opset'"),
    ],
)
def test_wrong_input_is_an_edgedet_error(call, words):
    with pytest.raises(EdgedetError, match=words):
        call()


def test_thresholds_and_classes_can_be_set_for_one_call(detect):
    photo = PHOTOS["astronaut"]
    weak = detect(photo, score=0.05)
    assert weak.scores.min() < 0.25 <= detect(photo).scores.min() and len(set(weak.labels)) > 1
    for person in ("Person", ["person"], 14, [np.int64(14)]):
        assert_same_boxes(detect(photo, score=0.05, classes=person), weak.only("person"), pixels=0)


def test_a_list_gives_each_images_result_in_order(detect):
    photos = list(PHOTOS.values())
    expected = [detect(photo, score=0.1) for photo in photos]
    for place, found in enumerate(detect(photos * 13, score=0.1)):
        assert_same_boxes(found, expected[place % len(photos)], pixels=0.01)


def test_results_give_sizes_crops_and_pictures():
    found = Detections(
        np.float32([[10, 20, 40.5, 30], [0, 0, 5, 5]]), np.float32([0.9, 0.5]), np.int32([1, 0]), ("a", "b")
    )
    image = read_image(PHOTOS["cat"])
    assert found.only("b").xywh.tolist() == [[10, 20, 30.5, 10]] and len(found.only("a", "b")) == 2
    np.testing.assert_array_equal(found.crops(PHOTOS["cat"])[0], image[20:30, 10:41])
    changed = (found.draw(image) != image).any(axis=2)
    assert changed[25, 8:13].any() and not changed[100:].any()
    with pytest.raises(EdgedetError, match="no class 'c'"):
        found.only("c")


def test_filtering_a_streams_result_keeps_its_frame_and_image(detect):
    results = [each.only("cat") for each in detect.stream([PHOTOS["cat"], str(PHOTOS["astronaut"])])]
    assert [(each.frame, each.image.shape, len(each)) for each in results] == [
        (0, read_image(PHOTOS[name]).shape, count) for name, count in (("cat", 1), ("astronaut", 0))
    ]


def test_a_pickled_detector_keeps_its_settings_in_another_folder(monkeypatch, tmp_path):
    export(NANO, "m.onnx")
    original = Detector("m.onnx", score=0.1, classes="person", device="cpu")
    stored = pickle.dumps(original)
    monkeypatch.chdir(tmp_path.parent)
    assert_same_boxes(pickle.loads(stored)(PHOTOS["astronaut"]), original(PHOTOS["astronaut"]), pixels=0)


FORKED = """
import multiprocessing, os, sys
from edgedet import Detector
detect = Detector("edgedet-n-voc", device="cpu")
print(detect(sys.argv[1]).labels[0], flush=True)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(detect, [sys.argv[1]]).labels[0], flush=True)
if os.fork():
    assert os.wait()[1] == 0
else:
    print(detect(sys.argv[1]).labels[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_detector_works_after_a_fork():
    done = subprocess.run([sys.executable, "-c", FORKED, PHOTOS["cat"]], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split()) == (0, ["cat"] * 3), done.stderr


def test_a_crowd_is_not_cut_off_on_a_cpu_and_a_capped_engine_warns(cli, caplog, monkeypatch):
    monkeypatch.setattr("edgedet.importing.wrapping._MOST_BEFORE_NMS", 20)
    write_graph(Yolov8, "yolo.onnx")
    path = Path(cli("import", "yolo.onnx", "--json").json["path"])
    logging.getLogger("edgedet").propagate = True
    for backend in (None, "onnxruntime"):
        assert len(Detector(path, iou=1, backend=backend, device="cpu")(PHOTOS["cat"])) > 100
    assert "objects are lost" not in caplog.text
    assert len(Detector(OnnxRuntimeRunner(OnnxModel.read(path)), iou=1)(PHOTOS["cat"])) <= 20
    assert "more than the 20 boxes" in caplog.text


def test_the_version_is_the_same_everywhere(cli):
    assert cli("--version").out == f"edgedet {edgedet.__version__}\n"
