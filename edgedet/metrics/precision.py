"""Average precision: the area under a class's precision-recall curve."""

import numpy as np

from edgedet.metrics.matching import HIT, IGNORED, Matches

# arange's 0.30000000000000004 and its like are what published Python evaluators compare against.
ELEVEN_POINTS = np.arange(0.0, 1.1, 0.1)
COCO_POINTS = np.linspace(0, 1, 101)


def average_precisions(
    matches: Matches, outcomes: np.ndarray, objects: np.ndarray, points: np.ndarray | None
) -> np.ndarray:
    """The AP of each class, or NaN if it has no `objects`. `points` are recalls to sample at; None means all."""
    result = np.full(len(objects), np.nan)
    for class_id in np.flatnonzero(objects):
        kept = kept_at_hits(outcomes[matches.class_rows[class_id]])
        result[class_id] = area(np.arange(1, len(kept) + 1), kept, objects[class_id], points)
    return result


def kept_at_hits(outcomes: np.ndarray) -> np.ndarray:
    """For each hit of one class, how many detections count down to it."""
    return np.flatnonzero(outcomes[outcomes != IGNORED] == HIT) + 1


def envelope(found: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """At each hit, the best precision at its recall or above."""
    return np.maximum.accumulate((found / np.maximum(kept, 1))[::-1])[::-1]


def area(found: np.ndarray, kept: np.ndarray, objects: np.ndarray, points: np.ndarray | None) -> np.ndarray:
    """AP from the running counts of hits and of detections at each hit. A second axis holds separate curves."""
    recall = found / objects
    reached = recall if points is None else np.searchsorted(points, recall, "right") / len(points)
    return (np.diff(reached, axis=0, prepend=0) * envelope(found, kept)).sum(axis=0)
