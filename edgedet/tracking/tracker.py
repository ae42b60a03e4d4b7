"""Gives each object an id that lasts from frame to frame, after ByteTrack (Zhang et al., ECCV 2022).

At these sizes NumPy's cost is per call. So all tracks are columns of one array, and the usual frame, in which every
track finds its box, makes few calls.
"""

from functools import lru_cache
from typing import NamedTuple

import lap
import numpy as np

from edgedet import boxes

WEAK_SCORE = 0.1
"""A box scored from here up to the threshold may continue a track, and never starts one."""
LONGEST_GAP_S = 1.2

_LEAST_IOU, _LEAST_DOUBTFUL_IOU = np.float32(0.2), np.float32(0.5)  # doubtful: weak, or of another class
_SAME_OBJECT_IOU = 0.7
_CLAIM_IF_SEEN_ONCE = 0.05  # a track with an id comes first
_STEPS_PER_S = 25
# Variances per step, as multiples of a measured box's own, whose spread is taken as a twentieth of its size.
_BOX_SPREAD, _DRIFT, _SPEED_DRIFT, _FIRST_VARIANCE, _FIRST_SPEED_VARIANCE = 0.05, 1 / 4, 1 / 64, 4, 25
_REACH_SPREADS, _FURTHEST_REACH, _MOST_GROWTH = 3, 3, 1.5

# The rows of the state. The filter's gain is the same for every coordinate, so a track needs just three variances.
_BOX, _SPEED = slice(0, 4), slice(4, 6)
_VARIANCE, _COVARIANCE, _SPEED_VARIANCE, _UNSEEN_S, _CREDIT, _CLAIM, _ONE, _ROWS = range(6, 14)


class Tracked(NamedTuple):
    rows: np.ndarray
    """The boxes that belong to a track, in their given order."""
    xyxy: np.ndarray
    """Those boxes, smoothed by the filter."""
    track_ids: np.ndarray
    class_ids: np.ndarray
    """Each track's class, which one doubtful frame does not change."""
    ended: tuple[int, ...]


class Tracker:
    """Tracks the boxes of one source. Those scored `score` or more can start a track.

    After the first frame, an object gets its id when it is seen a second time, so one false box makes no track.
    """

    def __init__(self, score: float) -> None:
        self._score, self._next_id = score, 1
        self._time_s: float | None = None
        self._state = np.zeros((_ROWS, 0), np.float32)
        self._ids, self._classes = np.zeros(0, np.int64), np.zeros(0, np.int32)  # id 0: seen only once

    def update(self, xyxy: np.ndarray, scores: np.ndarray, class_ids: np.ndarray, time_s: float) -> Tracked:
        """Take a frame's boxes, best first."""
        is_first, step_s = self._time_s is None, 0.0 if self._time_s is None else max(0.0, time_s - self._time_s)
        self._time_s, seen, is_strong = time_s, np.ascontiguousarray(xyxy.T, np.float32), scores >= self._score
        ended = self._forget(step_s)
        self._state = _motion(round(step_s, 4)) @ self._state
        tracks, rows = self._match(seen, scores, is_strong, class_ids)
        spare = rows[:0]
        if len(rows) < len(scores):
            spare = _spare(xyxy, is_strong, rows)
            if len(spare) and len(tracks) < len(self._ids):
                tracks, rows, spare = self._match_far(seen, class_ids, tracks, rows, spare)
        self._correct(tracks, seen.take(rows, 1), scores[rows], class_ids[rows])
        if len(spare):
            self._start(seen[:, spare], scores[spare], class_ids[spare])
            if is_first:
                tracks, rows = np.arange(len(spare)), spare
        ids = self._ids[tracks]
        if np.count_nonzero(ids) < len(ids):
            new = tracks[(ids == 0) & is_strong[rows]]
            self._ids[new], self._next_id = self._next_id + np.arange(len(new)), self._next_id + len(new)
            self._state[_CLAIM, new], known = 1, self._ids[tracks] > 0
            tracks, rows, ids = tracks[known], rows[known], self._ids[tracks[known]]
        return Tracked(rows, self._state[_BOX].take(tracks, 1).T, ids, self._classes[tracks], ended)

    def _forget(self, step_s: float) -> tuple[int, ...]:
        """Drop the tracks that have been missed for too long. One that was in the last frame always gets a chance."""
        kept = self._state[_UNSEEN_S] <= (self._ids > 0) * max(0, LONGEST_GAP_S - step_s)
        if np.count_nonzero(kept) == len(kept):
            return ()
        ended = self._ids[~kept]
        self._state, self._ids, self._classes = self._state.compress(kept, 1), self._ids[kept], self._classes[kept]
        return tuple(ended[ended > 0].tolist())

    def _match(
        self, seen: np.ndarray, scores: np.ndarray, is_strong: np.ndarray, class_ids: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pair tracks with boxes by overlap. A doubtful box needs more, so a sure one wins where both would do."""
        expected = self._state[_BOX]
        sides = np.minimum(seen[2:, :, None], expected[2:, None])
        sides -= np.maximum(seen[:2, :, None], expected[:2, None])
        (pairs,) = (np.minimum(sides[0], sides[1]).ravel() > 0).nonzero()  # few overlap, so go on with those alone
        (rows, tracks), (widths, heights) = np.divmod(pairs, len(self._ids) or 1), sides.reshape(2, -1).take(pairs, 1)
        shared = widths * heights
        iou = shared / (_areas(seen)[rows] + _areas(expected)[tracks] - shared)
        iou -= np.where(is_strong[rows] & (class_ids[rows] == self._classes[tracks]), _LEAST_IOU, _LEAST_DOUBTFUL_IOU)
        gains = np.zeros(sides.shape[1:], np.float32)
        gains.put(pairs, iou * scores[rows] * self._state[_CLAIM][tracks])
        return _assign(gains)

    def _match_far(
        self, seen: np.ndarray, class_ids: np.ndarray, tracks: np.ndarray, rows: np.ndarray, spare: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pair what is left by distance, as far as a track's place is in doubt: it is new, or frames were dropped."""
        is_left = np.ones(len(self._ids), bool)
        is_left[tracks] = False
        (left,) = is_left.nonzero()
        state, found = self._state[:, None, left], seen[:, spare, None]
        sides = np.maximum(state[2:4] - state[:2], 1)
        distance = np.hypot(*(found[:2] + found[2:] - state[:2] - state[2:4]) / 2 / sides)
        reach = np.minimum(_REACH_SPREADS * _BOX_SPREAD * np.sqrt(state[_VARIANCE] + 1), _FURTHEST_REACH)
        growth = (found[2:] - found[:2]) / sides
        is_alike = ((growth < _MOST_GROWTH) & (growth > 1 / _MOST_GROWTH)).all(0)
        is_alike &= class_ids[spare, None] == self._classes[left]
        far_tracks, far_rows = _assign(np.where(is_alike & (distance < reach), _FURTHEST_REACH - distance, 0))
        if not len(far_rows):
            return tracks, rows, spare
        tracks, rows = np.concatenate([tracks, left[far_tracks]]), np.concatenate([rows, spare[far_rows]])
        order = rows.argsort()
        return tracks[order], rows[order], np.delete(spare, far_rows)

    def _correct(self, tracks: np.ndarray, seen: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> None:
        state = self._state.take(tracks, 1)
        error = seen - state[_BOX]
        gains = state[_VARIANCE : _COVARIANCE + 1] / (state[_VARIANCE] + 1)
        state[_BOX] += gains[0] * error
        state[_SPEED] += gains[1] / 2 * (error[:2] + error[2:])
        state[_SPEED_VARIANCE] -= gains[1] * state[_COVARIANCE]
        state[_VARIANCE : _COVARIANCE + 1], state[_UNSEEN_S] = gains, 0
        # A majority vote: a class earns the scores of its boxes, pays for those of others, and goes when in debt.
        agrees = class_ids == self._classes[tracks]
        state[_CREDIT] += np.where(agrees, scores, -scores)
        if np.count_nonzero(agrees) < len(agrees):
            outvoted = state[_CREDIT] < 0
            self._classes[tracks[outvoted]], state[_CREDIT] = class_ids[outvoted], np.abs(state[_CREDIT])
        self._state[:, tracks] = state

    def _start(self, seen: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> None:
        state = np.zeros((_ROWS, len(scores)), np.float32)
        state[_BOX], state[_CREDIT], state[_CLAIM], state[_ONE] = seen, scores, _CLAIM_IF_SEEN_ONCE, 1
        state[_VARIANCE], state[_SPEED_VARIANCE] = _FIRST_VARIANCE, _FIRST_SPEED_VARIANCE
        self._state = np.concatenate([self._state, state], 1)
        self._ids = np.concatenate([self._ids, np.zeros(len(scores), np.int64)])
        self._classes = np.concatenate([self._classes, class_ids])


@lru_cache(maxsize=256)
def _motion(step_s: float) -> np.ndarray:
    """The Kalman filter's prediction. It is linear, so it is one matrix for all tracks."""
    steps, motion = min(step_s, 2 * LONGEST_GAP_S) * _STEPS_PER_S, np.eye(_ROWS, dtype=np.float32)
    motion[0, 4] = motion[1, 5] = motion[2, 4] = motion[3, 5] = motion[_COVARIANCE, _SPEED_VARIANCE] = steps
    motion[_VARIANCE, _COVARIANCE], motion[_VARIANCE, _SPEED_VARIANCE] = 2 * steps, steps**2
    motion[[_VARIANCE, _SPEED_VARIANCE, _UNSEEN_S], _ONE] = _DRIFT * steps, _SPEED_DRIFT * steps, max(step_s, 1e-6)
    return motion


def _areas(corners: np.ndarray) -> np.ndarray:
    sides = corners[2:] - corners[:2]
    return sides[0] * sides[1]


def _spare(xyxy: np.ndarray, is_strong: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The strong boxes that no track took, less those that show an object again under another class."""
    is_spare = is_strong.copy()
    is_spare[rows] = False
    (spare,) = is_spare.nonzero()
    if not len(spare):
        return spare
    ranks = np.arange(len(xyxy))
    ranks[rows] = -1
    repeats = (boxes.iou(xyxy[spare], xyxy) > _SAME_OBJECT_IOU) & (ranks < spare[:, None])
    return spare[~repeats.any(1)]


def _assign(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns and rows of the pairs with the highest total gain. Only positive gains count."""
    if not gains.size:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    columns = gains.argmax(1)
    (rows,) = (gains[np.arange(len(gains)), columns] > 0).nonzero()
    columns = columns[rows]
    if len(set(columns.tolist())) == len(rows):  # no two rows want the same column
        return columns, rows
    columns = lap.lapjv(-np.maximum(gains[rows], 0), extend_cost=True, return_cost=False)[0]
    is_pair = (columns >= 0) & (gains[rows, columns] > 0)
    return columns[is_pair].astype(np.intp), rows[is_pair]
