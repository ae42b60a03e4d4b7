import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou

from edgedet import Detections, boxes

box = st.tuples(*[st.integers(-50, 200)] * 2, *[st.integers(1, 150)] * 2).map(
    lambda b: (b[0], b[1], b[0] + b[2], b[1] + b[3])
)
box_arrays = st.lists(box, max_size=6).map(lambda rows: np.array(rows, float).reshape(-1, 4))


@given(box_arrays, box_arrays)
def test_iou_matches_torchvision(first, second):
    np.testing.assert_allclose(boxes.iou(first, second), box_iou(torch.tensor(first), torch.tensor(second)), atol=1e-9)


@given(box_arrays)
def test_clipping_keeps_exactly_the_part_inside(xyxy):
    inside = boxes.intersections(xyxy, np.array([[0, 0, 120, 90]]))[:, 0]
    np.testing.assert_array_equal(boxes.areas(boxes.clip(xyxy, (120, 90))), inside)


def test_detections_index_like_an_array():
    found = Detections(np.arange(12.0).reshape(3, 4), np.array([0.9, 0.6, 0.3]), np.array([1, 0, 1]), ("cat", "dog"))
    assert found[found.scores > 0.5].labels == ["dog", "cat"]
    assert found[-1].xyxy.tolist() == [[8, 9, 10, 11]]
    assert len(found[:0]) == len(Detections.empty(found.classes)) == 0
    assert [each.labels for each in found] == [["dog"], ["cat"], ["dog"]]


def test_detections_state_a_wrong_shape():
    with pytest.raises(ValueError, match=r"\(2, 4\).*\(1, 4\)"):
        Detections(np.zeros((1, 4)), np.zeros(2), np.zeros(2), ())
