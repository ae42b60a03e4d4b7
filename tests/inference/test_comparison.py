import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedet.backends.base import Candidates
from edgedet.errors import CheckFailedError
from edgedet.inference.comparison import EXACT, HALF, INTEGER, compare_detections
from tests.support import small_spec


def crowded(seed):
    """Many near-duplicates, as an anchor head gives."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(5, 25, (300, 2))
    xyxy = np.hstack([corners, corners + rng.uniform(35, 45, (300, 2))]).astype(np.float32)
    return Candidates(
        xyxy, np.sort(rng.random(300, np.float32))[::-1].copy(), rng.integers(2, size=300, dtype=np.int32)
    )


@given(st.integers(0, 10**6), st.sampled_from([EXACT, HALF, INTEGER]))
def test_a_model_agrees_with_itself(seed, tolerance):
    agreement = compare_detections([(crowded(seed), crowded(seed))], small_spec(), tolerance)
    assert (agreement.lost, agreement.mean_score_change) == (0, 0) and agreement.detections


@pytest.mark.parametrize("tolerance", [EXACT, HALF, INTEGER])
@pytest.mark.parametrize("fault", [{"scores": 0.6}, {"scores": 0}, {"xyxy": 2}, {"class_ids": -1}])
def test_shrunken_scores_moved_boxes_and_wrong_classes_are_refused(tolerance, fault):
    good = crowded(0)
    bad = good._replace(**{name: getattr(good, name) * factor for name, factor in fault.items()})
    with pytest.raises(CheckFailedError):
        compare_detections([(good, bad)], small_spec(), tolerance).require(tolerance, "", "")


def test_nan_on_one_image_in_a_hundred_is_refused():
    good = crowded(0)
    pairs = [(good, good)] * 99 + [(good, good._replace(scores=good.scores * np.nan))]
    with pytest.raises(CheckFailedError):
        compare_detections(pairs, small_spec(), INTEGER).require(INTEGER, "", "")
