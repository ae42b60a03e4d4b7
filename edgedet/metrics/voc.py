"""Pascal VOC's rule for hits, with the 11-point AP of VOC 2007 and the all-point AP used since 2010."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgedet.data.dataset import Sample
from edgedet.detections import Detections
from edgedet.metrics.matching import FALSE, HIT, IGNORED, Matches, is_first
from edgedet.metrics.precision import ELEVEN_POINTS, average_precisions


class Ranking(NamedTuple):
    """One class's detections, best first, and the number of objects to find."""

    hits: np.ndarray
    scores: np.ndarray
    objects: np.int64


def outcomes(matches: Matches, iou: float = 0.5) -> np.ndarray:
    """Each detection meets only the object that it overlaps most. The best-scored one to do so is the hit."""
    close = matches.pairs.take(matches.pairs.iou >= iou)
    close = close.take(np.lexsort((close.object, -close.iou, close.detection)))
    nearest = close.take(is_first(close.detection))
    result = np.full(len(matches.scores), FALSE, np.int8)
    result[nearest.detection[np.unique(nearest.object, return_index=True)[1]]] = HIT
    result[nearest.detection[~matches.counted[nearest.object]]] = IGNORED
    return result


def voc_ap(
    samples: Sequence[Sample],
    found: Sequence[Detections],
    classes: Sequence[str],
    *,
    eleven_point: bool,
    iou: float = 0.5,
) -> dict[str, float]:
    """The AP of each of `classes` that has an object to find."""
    matches = Matches(samples, found, iou, classes)
    points = ELEVEN_POINTS if eleven_point else None
    aps = average_precisions(matches, outcomes(matches, iou), matches.objects_per_class(), points)
    return {name: float(ap) for name, ap in zip(matches.classes, aps, strict=True) if not np.isnan(ap)}


def rank(samples: Sequence[Sample], found: Sequence[Detections], classes: Sequence[str]) -> list[Ranking]:
    """The hits at IoU 0.5, for each class of the detector. Those outside `classes` are empty."""
    matches = Matches(samples, found, only=classes)
    judged = outcomes(matches)
    counts = judged != IGNORED
    return [
        Ranking(judged[rows][counts[rows]] == HIT, matches.scores[rows][counts[rows]], objects)
        for rows, objects in zip(matches.class_rows, matches.objects_per_class(), strict=True)
    ]
