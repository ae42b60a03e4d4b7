import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedet.tracking.tracker import Tracker


def box(x, y=100, side=40, score=0.9, class_id=0):
    return (x, y, x + side, y + side, score, class_id)


def follow(frames, fps=25):
    """`frames` maps a frame's number to its boxes. Gives each frame's result."""
    tracker, results = Tracker(0.25), {}
    for number, rows in frames.items():
        table = np.float32(rows).reshape(-1, 6)
        results[number] = tracker.update(table[:, :4], table[:, 4], np.int32(table[:, 5]), number / fps)
    return results


def ids(frames, **settings):
    return [each.track_ids.tolist() for each in follow(frames, **settings).values()]


def test_an_id_lasts_through_a_short_gap_and_not_a_long_one():
    short = {n: [] if 10 <= n < 30 else [box(6 * n)] for n in range(35)}
    assert ids(short) == [[1]] * 10 + [[]] * 20 + [[1]] * 5
    long = follow({n: [] if 10 <= n < 50 else [box(0)] for n in range(53)})
    assert long[52].track_ids == [2] and [each.ended for each in long.values() if each.ended] == [(1,)]


def test_a_weak_box_continues_a_track_and_starts_none():
    frames = {n: [box(3 * n, score=0.9 if n < 3 else 0.12), box(300, score=0.12)] for n in range(60)}
    assert ids(frames) == [[1]] * 60


def test_one_false_box_makes_no_track():
    assert ids({0: [], 1: [box(0)], 2: [], 3: [box(200)], 4: [box(200)]}) == [[], [], [], [], [1]]


def test_dropped_frames_do_no_harm():
    numbers = np.cumsum([0, 1, 1, 9, 1, 14, 2, 20, 1, 6])
    assert ids({n: [box(8 * n), box(8 * n - 90)] for n in numbers}) == [[1, 2]] * 10


@pytest.mark.parametrize(("fps", "step"), [(25, 15), (10, 30), (2, 45), (0.2, 5)])
def test_a_small_fast_object_or_a_slow_camera_keeps_its_id(fps, step):
    assert ids({n: [box(step * n, side=20)] for n in range(10)}, fps=fps) == [[1]] * 10


def test_two_objects_that_pass_through_each_other_keep_their_ids():
    assert ids({n: [box(5 * n), box(200 - 5 * n, y=104)] for n in range(41)})[-1] == [1, 2]


def test_a_class_that_flickers_keeps_the_track_and_the_majority_names_it():
    results = follow({n: [box(2 * n, class_id=1 if n in (0, 7, 8, 12) else 0)] for n in range(15)})
    assert [each.track_ids.tolist() for each in results.values()] == [[1]] * 15
    assert [each.class_ids[0] for each in results.values()][2:] == [0] * 13


def test_one_object_under_two_classes_is_one_track():
    assert ids({n: [box(2 * n), box(2 * n + 1, score=0.5, class_id=1)] for n in range(9)}) == [[1]] * 9


def test_the_smoothed_box_stays_on_a_moving_object_and_jitters_less():
    true, noise = 7.0 * np.arange(100), np.random.default_rng(0).normal(0, 2, 100)
    results = follow({n: [box(true[n] + noise[n])] for n in range(100)})
    error = np.array([each.xyxy[0, 0] for each in results.values()]) - true
    assert abs(error.mean()) < 1 and error.std() < 0.8 * noise.std()


BOXES = st.builds(box, *[st.integers(1, 60)] * 3, st.sampled_from([0.1, 0.9]), st.integers(0, 1))


@given(st.dictionaries(st.integers(0, 60), st.lists(BOXES, max_size=6), max_size=12))
def test_no_box_or_id_is_used_twice_and_no_ended_id_returns(frames):
    ended = set()
    for rows, xyxy, track_ids, _, just_ended in follow(dict(sorted(frames.items()))).values():
        ended.update(just_ended)
        assert rows.tolist() == sorted(set(rows.tolist())) and len(set(track_ids) - ended - {0}) == len(rows)
        assert (xyxy[:, 2:] > xyxy[:, :2]).all()
