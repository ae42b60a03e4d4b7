"""Pascal VOC average precision: the 11-point mean of VOC2007, and the all-point area used since 2010."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgedet import boxes
from edgedet.data.dataset import Sample
from edgedet.detections import Detections

_MISS, _HIT, _IGNORED = 0, 1, 2


class Ranking(NamedTuple):
    """One class's detections, best first."""

    hits: np.ndarray
    scores: np.ndarray
    image_ids: np.ndarray
    objects: np.ndarray
    """How many there are to find in each image."""


def voc_ap(
    samples: Sequence[Sample],
    found: Sequence[Detections],
    classes: Sequence[str],
    *,
    eleven_point: bool,
    iou: float = 0.5,
) -> dict[str, float]:
    """AP of each class that has an object to find. `found` holds class ids that index `classes`."""
    return {
        name: _average_precision(ranking.hits, int(ranking.objects.sum()), eleven_point)
        for name, ranking in zip(classes, rank(samples, found, classes, iou), strict=True)
        if ranking.objects.any()
    }


def rank(
    samples: Sequence[Sample], found: Sequence[Detections], classes: Sequence[str], iou: float = 0.5
) -> list[Ranking]:
    """One for each class."""
    objects, outcomes = np.zeros((len(samples), len(classes)), np.int32), []
    for row, sample, detections in zip(objects, samples, found, strict=True):
        class_ids = sample.class_ids(classes)
        row += np.bincount(class_ids[~sample.difficult & (class_ids >= 0)], minlength=len(classes))
        outcomes.append(_judge(sample, class_ids, detections, iou))
    outcome, image_ids = np.concatenate(outcomes), np.repeat(np.arange(len(found)), list(map(len, found)))
    scores = np.concatenate([each.scores for each in found])
    order = np.argsort(-scores, kind="stable")
    order = order[outcome[order] != _IGNORED]
    found_ids = np.concatenate([each.class_ids for each in found])[order]
    rows = (order[found_ids == class_id] for class_id in range(len(classes)))
    return [
        Ranking(outcome[each] == _HIT, scores[each], image_ids[each], column)
        for each, column in zip(rows, objects.T, strict=True)
    ]


def recall(samples: Sequence[Sample], found: Sequence[Detections], classes: Sequence[str]) -> float:
    """The share of objects that some detection hits at IoU 0.5, whatever its score."""
    hits = objects = 0
    for sample, detections in zip(samples, found, strict=True):
        class_ids = sample.class_ids(classes)
        objects += int((~sample.difficult & (class_ids >= 0)).sum())
        hits += int((_judge(sample, class_ids, detections, 0.5) == _HIT).sum())
    return hits / max(objects, 1)


def _judge(sample: Sample, class_ids: np.ndarray, found: Detections, threshold: float) -> np.ndarray:
    """Each detection meets only the object it overlaps most; the best-scored one to do so is the hit."""
    outcome = np.full(len(found), _MISS)
    if not len(class_ids):
        return outcome
    overlaps = boxes.iou(found.xyxy.astype(np.float64), sample.xyxy) * (found.class_ids[:, None] == class_ids)
    nearest = overlaps.argmax(axis=1)
    by_score = np.argsort(-found.scores, kind="stable")
    close = by_score[overlaps.max(axis=1)[by_score] >= threshold]
    outcome[close[np.unique(nearest[close], return_index=True)[1]]] = _HIT
    outcome[close[sample.difficult[nearest[close]]]] = _IGNORED
    return outcome


def _average_precision(hits: np.ndarray, objects: int, eleven_point: bool) -> float:
    found = np.cumsum(hits)
    recall = found / objects
    best_precision_from = np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]
    if eleven_point:
        # arange's 0.30000000000000004 and its like are what published Python evaluators compare against.
        return float(np.append(best_precision_from, 0)[np.searchsorted(recall, np.arange(0.0, 1.1, 0.1))].mean())
    return float((np.diff(recall, prepend=0) * best_precision_from).sum())
