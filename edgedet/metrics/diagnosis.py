"""Where a model goes wrong, at IoU 0.5: curves, the best threshold, confusions and the worst images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgedet import boxes
from edgedet.data.dataset import Sample
from edgedet.detections import Detections
from edgedet.metrics.voc import Ranking, rank

_IOU = 0.5
_RECALLS = np.linspace(0, 1, 101)


class Threshold(NamedTuple):
    score: float
    precision: float
    recall: float
    f1: float


class Mistakes(NamedTuple):
    sample: Sample
    found: Detections
    """From the threshold up."""
    is_false: np.ndarray
    """For each detection."""
    is_missed: np.ndarray
    """For each labelled box."""

    @property
    def total(self) -> int:
        return int(self.is_false.sum() + self.is_missed.sum())


@dataclass(frozen=True)
class Diagnosis:
    curves: dict[str, np.ndarray]
    """For each class with objects, rows of recall and precision."""
    best: Threshold
    confusion: np.ndarray
    """Labelled class by detected class, at the best threshold. The last row and column are the background."""
    worst_first: list[Mistakes]


def diagnose(samples: Sequence[Sample], found: Sequence[Detections]) -> Diagnosis:
    classes = found[0].classes
    rankings = rank(samples, found, classes)
    best, confusion = _best_threshold(rankings), np.zeros((len(classes) + 1,) * 2, np.int64)
    images = [_count(s, each[each.scores >= best.score], confusion) for s, each in zip(samples, found, strict=True)]
    return Diagnosis(
        {name: _curve(each) for name, each in zip(classes, rankings, strict=True) if each.objects.any()},
        best,
        confusion,
        sorted((each for each in images if each.total), key=lambda each: -each.total),
    )


def _curve(ranking: Ranking) -> np.ndarray:
    found = np.cumsum(ranking.hits)
    precision = np.append(np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1], 0)
    return np.column_stack([_RECALLS, precision[np.searchsorted(found / ranking.objects, _RECALLS - 1e-9)]])


def _best_threshold(rankings: Sequence[Ranking]) -> Threshold:
    """By F1 over all classes together."""
    scores, hits = (np.concatenate(each) for each in zip(*((r.scores, r.hits) for r in rankings), strict=True))
    if not hits.any():
        return Threshold(1, 0, 0, 0)
    order, objects = np.argsort(-scores, kind="stable"), sum(int(each.objects.sum()) for each in rankings)
    found, kept = np.cumsum(hits[order]), np.arange(1, len(order) + 1)
    f1 = 2 * found / (kept + objects) * (np.diff(scores[order], append=-np.inf) < 0)  # no threshold parts a tie
    at = f1.argmax()
    return Threshold(float(scores[order[at]]), float(found[at] / kept[at]), float(found[at] / objects), float(f1[at]))


def _count(sample: Sample, found: Detections, confusion: np.ndarray) -> Mistakes:
    """Detections take objects of their own class first, and only then those of another."""
    class_ids, overlaps = sample.class_ids(found.classes), boxes.iou(found.xyxy, sample.xyxy)
    counts, same = ~sample.difficult & (class_ids >= 0), found.class_ids[:, None] == class_ids
    is_free, taken = counts.copy(), np.full(len(found), -1)
    excused = ((overlaps >= _IOU) & same & sample.difficult).any(axis=1)
    for allowed in (same, ~same & ~excused[:, None]):
        for row in np.argsort(-found.scores, kind="stable"):
            offers = overlaps[row] * allowed[row] * is_free
            if taken[row] < 0 and offers.max(initial=0) >= _IOU:
                taken[row] = offers.argmax()
                is_free[taken[row]] = False
    truths, judged = np.append(class_ids, -1)[taken], (taken >= 0) | ~excused
    np.add.at(confusion, (truths[judged], found.class_ids[judged]), 1)
    np.add.at(confusion, (class_ids[is_free], -1), 1)
    is_right = truths == found.class_ids
    return Mistakes(sample, found, judged & ~is_right, counts & ~np.isin(np.arange(len(counts)), taken[is_right]))
