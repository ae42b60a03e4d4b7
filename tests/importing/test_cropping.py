"""An imported INT8 engine skips the padding around a picture."""

import json
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from edgedet import Detector
from edgedet.backends.cpu_int8 import cpu_dialect
from edgedet.backends.onnxruntime.cpu import OnnxRuntimeRunner
from edgedet.backends.openvino.lowering import lower_crop
from edgedet.backends.openvino.runner import OpenVinoRunner
from edgedet.graph.cropping import cropped
from edgedet.graph.onnx_file import OnnxModel
from edgedet.importing.api import import_detector
from edgedet.letterbox import PADDING_GREY, placement, usual_crops, without_padding
from edgedet.quantise import int8
from tests.importing import graphs
from tests.importing.graphs import CLASSES, ULTRALYTICS, write_graph
from tests.quantised import in_int8
from tests.support import PHOTOS, assert_same_boxes, write

SIDE = 160


@pytest.fixture
def imported(cli, monkeypatch):
    monkeypatch.setattr(graphs, "WIDTH", SIDE)
    monkeypatch.setattr(graphs, "HEIGHT", SIDE)

    def make(kind):
        stated = ("stride", "names") if kind is graphs.Yolov5 else ("stride", "names", "task")
        network = write_graph(kind, "other.onnx", {key: ULTRALYTICS[key] for key in stated})
        return network, OnnxModel.read(import_detector("other.onnx").path)

    return make


def photo(size_wh, name="cat"):
    return cv2.resize(cv2.imread(str(PHOTOS[name])), size_wh)


def write_photos(size_wh):
    for name in PHOTOS:
        write(Path("photos", f"{name}.png"), photo(size_wh, name))
    return "photos"


@pytest.mark.parametrize(
    ("kind", "size_wh"), [(graphs.Yolov5, (160, 96)), (graphs.Yolov8, (128, 160)), (graphs.Attending, (160, 96))]
)
def test_a_cropped_graph_is_the_network_at_that_size(imported, monkeypatch, kind, size_wh):
    network, model = imported(kind)
    monkeypatch.setattr(graphs, "WIDTH", size_wh[0])
    monkeypatch.setattr(graphs, "HEIGHT", size_wh[1])
    bgr = photo(size_wh)
    xyxy, class_scores = network.candidates(torch.tensor(bgr[..., ::-1] / 255).float().permute(2, 0, 1)[None])
    scores, rows = class_scores.amax(1).topk(5)

    # The picture lies in the middle of the input, and its boxes must come back there.
    left, top = (SIDE - size_wh[0]) // 2, (SIDE - size_wh[1]) // 2
    padded = np.pad(bgr, [(top, top), (left, left), (0, 0)], constant_values=PADDING_GREY)
    found = OpenVinoRunner.of(model.with_proto(model.proto, crops=[size_wh])).run(padded[None])
    np.testing.assert_allclose(found.scores[:5], scores, atol=1e-4)
    np.testing.assert_allclose(found.xyxy[:5], xyxy[rows].numpy() + [left, top] * 2, atol=0.01)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_box_layers_that_are_skipped_change_no_candidate(imported, precision, tmp_path):
    model, bgr = imported(graphs.Decoupled)[1], photo((160, 96))
    if precision == "int8":
        model = in_int8(model, cpu_dialect(seven_bits=True))
    assert [node.op_type for node in lower_crop(model, (160, 96)).graph.node].count("If") == 3
    plain = OpenVinoRunner.of(cropped(model, (160, 96)))
    stored = write(tmp_path / "cache", OpenVinoRunner.of(model.with_proto(model.proto, crops=[(160, 96)])).to_bytes())
    lazy = OpenVinoRunner.read(stored)
    padded = np.pad(bgr, [(32, 32), (0, 0), (0, 0)], constant_values=PADDING_GREY)
    scores = plain.run(bgr[None]).scores
    for min_score in (1, *scores[[0, 3, 30, 100]] - 1e-4, 0):  # from no level to all of them
        (expected,), (actual,) = plain.run_batch(bgr[None], min_score), lazy.run_batch(padded[None], min_score)
        np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-5)
        np.testing.assert_allclose(actual.xyxy - np.array([0, 32, 0, 32]), expected.xyxy, atol=0.01)


def test_a_graph_that_cannot_take_the_size_is_refused(imported):
    with pytest.raises(ValueError, match="whole number of cells"):
        cropped(imported(graphs.Yolov8)[1], (160, 112))
    write(Path("config.json"), json.dumps({"id2label": dict(enumerate(CLASSES))}))
    write_graph(graphs.Detr, "detr.onnx", {})
    detr = import_detector("detr.onnx", resize="letterbox", normalise="unit")
    with pytest.raises(ValueError, match="not convolutions"):
        cropped(OnnxModel.read(detr.path), (160, 96))


def test_the_scale_and_colour_order_are_folded_into_the_first_layer(imported):
    nodes = imported(graphs.Yolov8)[1].proto.graph.node
    assert [node.op_type for node in nodes[:3]] == ["Cast", "Transpose", "Conv"]


@pytest.fixture
def any_accuracy_will_do(monkeypatch):
    measure = int8.AccuracyCheck.__call__
    monkeypatch.setattr(int8.AccuracyCheck, "__call__", lambda *given: measure(*given).replace(verdict="met"))


def build(cli, photos, *more):
    flags = ["--int8", "--calib", photos, "--device", "cpu", "--json", *more]
    return Path(cli("build-engine", "other.edgedet.onnx", *flags).json["path"])


def test_an_int8_engine_keeps_its_crops_through_the_cache(cli, imported, any_accuracy_will_do):
    imported(graphs.Yolov8)
    path = build(cli, write_photos((320, 180)))
    engine, wide, square = OnnxModel.read(path), photo((320, 180)), photo((320, 320))
    assert engine.spec.crops == ((160, 96), (128, 160), (160, 128))
    first = Detector(path, score=0)
    cached, whole = pickle.loads(pickle.dumps(first)), Detector(OnnxRuntimeRunner(engine), score=0)
    assert_same_boxes(cached(wide), first(wide))
    assert cached(square).scores[0] == pytest.approx(whole(square).scores[0], abs=0.002)


def test_crops_that_were_not_put_to_the_test_are_not_used(cli, imported, any_accuracy_will_do):
    imported(graphs.Yolov8)
    assert OnnxModel.read(build(cli, write_photos((320, 320)))).spec.crops == ()


def test_a_batch_keeps_its_padding_and_so_is_checked_with_it(cli, imported, any_accuracy_will_do, monkeypatch):
    imported(graphs.Yolov8)
    checked, measure = [], int8.AccuracyCheck.__call__
    monkeypatch.setattr(
        int8.AccuracyCheck, "__call__", lambda self, runner: checked.append(runner.spec.crops) or measure(self, runner)
    )
    assert OnnxModel.read(build(cli, write_photos((320, 180)), "--batch", 2)).spec.crops == ()
    assert checked == [()]


def test_crops_that_change_the_detections_are_not_used(cli, imported):
    imported(graphs.Yolov8)  # its weights are random, so its best boxes lie in the padding too
    assert OnnxModel.read(build(cli, write_photos((320, 180)))).spec.crops == ()


@given(st.sampled_from(["letterbox", "letterbox-corner"]), st.tuples(st.integers(8, 999), st.integers(8, 999)))
def test_no_pixel_of_a_picture_is_cropped_away(rule, image_wh):
    pixels = np.full((1, SIDE, SIDE, 3), PADDING_GREY, np.uint8)
    left, top, width, height = placement(rule, (SIDE, SIDE), image_wh)
    pixels[:, top : top + height, left : left + width] = 0
    crops = usual_crops(rule, (SIDE, SIDE))
    crop, (x, y) = without_padding(pixels, rule, crops)
    assert not crop[:, top - y :, left - x :][:, :height, :width].any() and (crop == 0).sum() == 3 * width * height
    assert crop.size == 3 * min(w * h for w, h in [*crops, (SIDE, SIDE)] if w >= width and h >= height)
