"""Where a model goes wrong, at IoU 0.5: each class's curve, the confusions, and every mistake."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgedet.data.dataset import Sample
from edgedet.detections import Detections
from edgedet.metrics import voc
from edgedet.metrics.matching import Matches, Pairs, assign
from edgedet.metrics.precision import COCO_POINTS, envelope, kept_at_hits


class Mistake(NamedTuple):
    image_id: int
    xyxy: Sequence[float]
    labelled: str | None
    """None for a false detection."""
    detected: str | None
    """None for a missed object."""
    score: float


@dataclass(frozen=True)
class Diagnosis:
    curves: dict[str, np.ndarray]
    """For each class with objects, rows of recall and precision."""
    confusion: np.ndarray
    """Labelled class by detected class. The last row and column are the background."""
    false: list[Mistake]
    confused: list[Mistake]
    """Like `false`, highest score first."""
    missed: list[Mistake]


def diagnose(
    samples: Sequence[Sample], found: Sequence[Detections], threshold: float, classes: Collection[str] | None = None
) -> Diagnosis:
    """Judge the detections from `threshold` up. They take objects of their own class first, and then of another."""
    matches = Matches(samples, found, only=classes)
    objects, detections, names = matches.objects, matches.detections, matches.classes
    pairs = matches.pairs_of_any_class()
    pairs = pairs.take(matches.scores[pairs.detection] >= threshold)
    same, counted = (
        detections.class_ids[pairs.detection] == objects.class_ids[pairs.object],
        matches.counted[pairs.object],
    )
    right = _best_first(matches, pairs.take(same & counted))
    wrong = matches.scores >= threshold
    wrong[right.detection] = wrong[pairs.detection[same & ~counted]] = False  # difficult objects excuse a detection
    missed = matches.counted.copy()
    missed[right.object] = False
    confused = _best_first(matches, pairs.take(wrong[pairs.detection] & missed[pairs.object]))
    wrong[confused.detection] = missed[confused.object] = False

    confusion = np.zeros((len(names) + 1,) * 2, np.int64)
    for taken in (right, confused):
        np.add.at(confusion, (objects.class_ids[taken.object], detections.class_ids[taken.detection]), 1)
    np.add.at(confusion, (-1, detections.class_ids[wrong]), 1)
    np.add.at(confusion, (objects.class_ids[missed], -1), 1)

    def detected(row: int, labelled: str | None = None) -> Mistake:
        name = names[detections.class_ids[row]]
        return Mistake(detections.image_ids[row], detections.xyxy[row], labelled, name, matches.scores[row])

    return Diagnosis(
        _curves(matches),
        confusion,
        sorted(map(detected, np.flatnonzero(wrong).tolist()), key=lambda each: -each.score),
        [
            detected(row, names[objects.class_ids[at]])
            for row, at in zip(confused.detection, confused.object, strict=True)
        ],
        [
            Mistake(objects.image_ids[row], objects.xyxy[row], names[objects.class_ids[row]], None, 0)
            for row in np.flatnonzero(missed)
        ],
    )


def _best_first(matches: Matches, pairs: Pairs) -> Pairs:
    """Each detection, in the order of their scores, takes the free object that it overlaps most."""
    order = np.argsort(-matches.scores, kind="stable")
    ranked = pairs._replace(detection=np.argsort(order)[pairs.detection])
    taken = assign(ranked.take(np.lexsort((-ranked.iou, ranked.detection))), np.zeros(len(matches.counted), bool))
    return taken._replace(detection=order[taken.detection])


def _curves(matches: Matches) -> dict[str, np.ndarray]:
    outcomes, curves = voc.outcomes(matches), {}
    for name, rows, objects in zip(matches.classes, matches.class_rows, matches.objects_per_class(), strict=True):
        if objects:
            kept = kept_at_hits(outcomes[rows])
            hits = np.arange(1, len(kept) + 1)
            precision = np.append(envelope(hits, kept), 0)[np.searchsorted(hits / objects, COCO_POINTS - 1e-9)]
            curves[name] = np.column_stack([COCO_POINTS, precision])
    return curves
