"""KITTI's 2D average precision, by the rules of its offline devkit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgedet import boxes
from edgedet.class_names import class_key
from edgedet.data.dataset import DONT_CARE, Sample, class_places
from edgedet.detections import Detections


class _Level(NamedTuple):
    least_height: int
    most_occlusion: int
    most_truncation: float


LEVELS = {"easy": _Level(40, 0, 0.15), "moderate": _Level(25, 1, 0.3), "hard": _Level(25, 2, 0.5)}
LEAST_OVERLAP = {"car": 0.7, "pedestrian": 0.5, "cyclist": 0.5}
_LOOK_ALIKE = {"car": ["van"], "pedestrian": ["person_sitting"], "cyclist": []}
_POINTS = 41


class _Frame(NamedTuple):
    """One image's objects and detections that bear on one class and level."""

    overlaps: np.ndarray
    """(object, detection); zero where too small to match."""
    counted: np.ndarray
    """Per object. The others may absorb a detection, and are never missed."""
    scores: np.ndarray
    too_small: np.ndarray
    in_dont_care: np.ndarray


def kitti_ap(samples: Sequence[Sample], found: Sequence[Detections], name: str, *, points: int) -> dict[str, float]:
    """Easy, moderate and hard AP of car, pedestrian or cyclist, over 11 or 40 recall points."""
    chosen = slice(0, None, 4) if points == 11 else slice(1, None)
    return {level: float(precision_curve(samples, found, name, level)[chosen].mean()) for level in LEVELS}


def precision_curve(samples: Sequence[Sample], found: Sequence[Detections], name: str, level: str) -> np.ndarray:
    frames = [_frame(sample, each, name, LEVELS[level]) for sample, each in zip(samples, found, strict=True)]
    objects = sum(int(frame.counted.sum()) for frame in frames)
    thresholds = _thresholds([score for frame in frames for score in _hit_scores(frame)], objects)
    hits, false = sum(_count(frame, thresholds) for frame in frames)  # type: ignore[misc]
    precision = np.pad(hits / np.maximum(hits + false, 1), (0, _POINTS - len(thresholds)))
    return np.maximum.accumulate(precision[::-1])[::-1]


def _frame(sample: Sample, found: Detections, name: str, level: _Level) -> _Frame:
    kinds = class_places(sample.labels, [name, *_LOOK_ALIKE[name]])
    within_level = (
        (boxes.sides(sample.xyxy)[:, 1] >= level.least_height)
        & (sample.facts["occlusion"] <= level.most_occlusion)
        & (sample.facts["truncation"] <= level.most_truncation)
        & ~sample.difficult
    )
    # As in the devkit, a detection that is too small can absorb an object whatever its class.
    too_small = np.abs(boxes.sides(found.xyxy)[:, 1]).astype(int) < level.least_height
    bearing = too_small | np.array([class_key(each) == name for each in found.classes], bool)[found.class_ids]
    xyxy = found.xyxy[bearing].astype(np.float64)
    overlaps = boxes.iou(sample.xyxy[kinds >= 0], xyxy)
    dont_care = sample.xyxy[[label == DONT_CARE for label in sample.labels]]
    covered = boxes.intersections(xyxy, dont_care) / np.maximum(boxes.areas(xyxy), 1e-12)[:, None]
    return _Frame(
        overlaps * (overlaps > LEAST_OVERLAP[name]),
        ((kinds == 0) & within_level)[kinds >= 0],
        found.scores[bearing],
        too_small[bearing],
        (covered > LEAST_OVERLAP[name]).any(axis=1),
    )


def _hit_scores(frame: _Frame) -> list[float]:
    """First pass: each object takes its best-scored match."""
    free, scores = np.ones(len(frame.scores), bool), []
    for overlaps, counted in zip(frame.overlaps, frame.counted, strict=True):
        if (offered := free & (overlaps > 0)).any():
            best = np.where(offered, frame.scores, -np.inf).argmax()
            free[best] = False
            if counted and not frame.too_small[best]:
                scores.append(frame.scores[best])
    return scores


def _thresholds(hit_scores: list[float], objects: int) -> np.ndarray:
    """The scores at which recall comes nearest to each of the 41 steps."""
    chosen, wanted = [], 0.0
    for hits, score in enumerate(sorted(hit_scores, reverse=True), 1):
        if hits == len(hit_scores) or (hits + 1) / objects - wanted >= wanted - hits / objects:
            chosen.append(score)
            wanted += 1 / (_POINTS - 1)
    return np.array(chosen)


def _count(frame: _Frame, thresholds: np.ndarray) -> np.ndarray:
    """Second pass, for all thresholds at once: each object takes its closest match. Gives hits and false alarms."""
    free = frame.scores >= thresholds[:, None]
    hits = np.zeros(len(thresholds))
    for overlaps, counted in zip(frame.overlaps, frame.counted, strict=True):
        if overlaps.any():
            merit = free * np.where(frame.too_small, (overlaps > 0) * 1e-6, overlaps)
            best, matched = merit.argmax(axis=1), merit.any(axis=1)
            free[matched, best[matched]] = False
            hits += matched & counted & ~frame.too_small[best]
    return np.stack([hits, (free & ~frame.too_small & ~frame.in_dont_care).sum(axis=1)])
