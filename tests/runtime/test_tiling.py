import pickle
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgedet import Detector, boxes
from edgedet.backends.base import Candidates
from edgedet.inference.tiling import TiledPipeline
from tests.streams.clips import cats, encode
from tests.support import PHOTOS, assert_same_boxes, blank, small_spec, write


def finder_of_patches(rule, batch):
    """Stands in for a network. It finds each white patch, cut or whole, that is 5 input pixels across or more."""

    def run_batch(pixels, _):
        assert len(pixels) <= batch
        found = []
        for bgr in pixels:
            patches = cv2.connectedComponentsWithStats(np.uint8(bgr[..., 0] > 160))[2][1:]
            xyxy = np.float32([(x, y, x + w, y + h) for x, y, w, h, _ in patches if min(w, h) >= 5]).reshape(-1, 4)
            found.append(Candidates(xyxy, np.full(len(xyxy), 0.9, np.float32), np.zeros(len(xyxy), np.int32)))
        return found

    spec = small_spec(input_wh=(160, 128), resize=rule, batch=batch)
    return TiledPipeline(SimpleNamespace(spec=spec, caps_candidates=False, run_batch=run_batch))


@settings(max_examples=150)
@given(
    st.sampled_from([("stretch", 1), ("letterbox", 4)]),
    st.tuples(st.integers(330, 900), st.integers(330, 700)),
    st.integers(8, 320),
    st.tuples(st.floats(0, 1), st.floats(0, 1)),
)
def test_an_object_of_any_size_anywhere_is_found_once_and_whole(model, size_wh, side, place):
    left, top = (np.multiply(place, np.subtract(size_wh, side))).astype(int)
    bgr = np.zeros((size_wh[1], size_wh[0], 3), np.uint8)
    bgr[top : top + side, left : left + side] = 255
    (found,) = finder_of_patches(*model).detect([bgr])
    assert len(found) == 1 and boxes.iou(found.xyxy, np.array([[left, top, left + side, top + side]])) > 0.8


def test_a_picture_with_nothing_in_it_gives_nothing():
    assert [len(each) for each in finder_of_patches("stretch", 2).detect([blank(900, 1), blank(500, 400)])] == [0, 0]


@pytest.mark.parametrize("way", ["call", "each", "pickled", "photo", "video", "command"])
def test_every_way_in_finds_the_small_cat_that_the_whole_picture_hides(cli, quick_onnx, tmp_path, way):
    bgr = blank(1280, 400)
    bgr[200:290, 700:820] = cats(1, (120, 90))[0]
    path, detect = write(tmp_path / "wide.png", bgr), Detector(quick_onnx, classes="cat", tile=True)
    xyxy = {
        "call": lambda: detect(bgr).xyxy,
        "each": lambda: next(detect.each([path])).xyxy,
        "pickled": lambda: pickle.loads(pickle.dumps(detect))(path).xyxy,
        "photo": lambda: next(detect.stream(path)).xyxy,
        "video": lambda: next(detect.stream(encode(tmp_path / "a.mp4", [bgr]))).xyxy,
        "command": lambda: np.array(
            cli("predict", quick_onnx, path, "--tile", "--class", "cat", "--json").json["xyxy"]
        ),
    }[way]()
    assert len(xyxy) and (0.9 * boxes.areas(xyxy) < boxes.intersections(xyxy, np.array([[700, 200, 820, 290]])).T).all()
    assert way != "call" or not len(Detector(quick_onnx, classes="cat")(bgr))


def test_a_picture_near_the_inputs_size_is_not_cut(quick_onnx):
    small = cv2.resize(cv2.imread(str(PHOTOS["cat"])), (220, 170))
    assert_same_boxes(Detector(quick_onnx, tile=True)(small), Detector(quick_onnx)(small))
