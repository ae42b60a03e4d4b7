"""Pairs detections with the labelled objects that they overlap. VOC's and COCO's rules both start from these pairs."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from edgedet import boxes
from edgedet.data.dataset import Sample, all_facts, class_places
from edgedet.detections import Detections

FALSE, HIT, IGNORED = 0, 1, 2
"""The outcomes of a detection."""

_PAIRS_AT_ONCE = 200_000


class Pairs(NamedTuple):
    detection: np.ndarray
    object: np.ndarray
    iou: np.ndarray
    crowd_iou: np.ndarray
    """As COCO measures it: with a crowd, the share of the detection that lies inside it."""

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


class Boxes(NamedTuple):
    xyxy: np.ndarray
    image_ids: np.ndarray
    class_ids: np.ndarray


class Matches:
    """All images' objects and detections as flat arrays. Detections are ordered by class, and then best first."""

    def __init__(
        self,
        samples: Sequence[Sample],
        found: Sequence[Detections],
        least_iou: float = 0.5,
        only: Collection[str] | None = None,
    ) -> None:
        """Objects and detections of classes outside `only` are left out, as are classes that `found` does not name."""
        if len(samples) != len(found):
            raise ValueError(f"{len(samples)} images need as many results, not {len(found)}.")
        self.classes, self.least_iou = found[0].classes, least_iou
        wanted = np.append(class_places(self.classes, list(only or self.classes)) >= 0, False)
        class_ids = class_places(chain.from_iterable(sample.labels for sample in samples), self.classes)
        rows = np.flatnonzero(wanted[class_ids])
        self.objects = _flattened(samples, class_ids, rows)
        self.facts = all_facts(samples)[rows]
        self.counted = ~(self.facts["difficult"] | self.facts["crowd"])
        class_ids = np.concatenate([each.class_ids for each in found]).astype(np.int64)
        scores = np.concatenate([each.scores for each in found])
        order = np.lexsort((-scores, class_ids))
        order = order[wanted[class_ids[order]]]
        self.detections, self.scores = _flattened(found, class_ids, order), scores[order]
        starts = np.searchsorted(self.detections.class_ids, np.arange(len(self.classes) + 1))
        self.class_rows = [slice(*each) for each in pairwise(starts)]

    @cached_property
    def pairs(self) -> Pairs:
        """Of one image and one class."""
        return self._overlapping(self.groups(self.detections), self.groups(self.objects))

    def pairs_of_any_class(self) -> Pairs:
        return self._overlapping(self.detections.image_ids, self.objects.image_ids)

    def groups(self, table: Boxes) -> np.ndarray:
        """One number for each image and class."""
        return table.image_ids * len(self.classes) + table.class_ids

    def objects_per_class(self, counted: np.ndarray | None = None) -> np.ndarray:
        chosen = self.counted if counted is None else counted
        return np.bincount(self.objects.class_ids[chosen], minlength=len(self.classes))

    def _overlapping(self, detection_groups: np.ndarray, object_groups: np.ndarray) -> Pairs:
        parts = []
        for detection, target in _side_by_side(
            self.detections.xyxy, detection_groups, self.objects.xyxy, object_groups
        ):
            first, second = self.detections.xyxy[detection], self.objects.xyxy[target]
            across, down = (np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])).T
            meet = (across > 0) & (down > 0)
            shared, area = (across * down)[meet], boxes.areas(first[meet])
            iou = shared / (area + boxes.areas(second[meet]) - shared)
            crowd_iou = np.where(self.facts["crowd"][target[meet]], shared / area, iou)
            parts.append(Pairs(detection[meet], target[meet], iou, crowd_iou).take(crowd_iou >= self.least_iou))
        return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def is_first(values: np.ndarray) -> np.ndarray:
    """Where each run of equal ids begins."""
    return np.diff(values, prepend=-1) != 0


def assign(pairs: Pairs, shared: np.ndarray) -> Pairs:
    """Each detection in turn takes the first free object of its pairs. Objects marked in `shared` are always free.

    `pairs` must be ordered by detection, and then by preference. All detections ask at once, each object refuses all
    but the earliest, and those refused ask again. That ends in the same pairs as taking turns, in a few array steps.
    """
    holder = np.full(len(shared), np.iinfo(np.int64).max)
    while True:
        asks = is_first(pairs.detection)
        np.minimum.at(holder, pairs.object[asks], pairs.detection[asks])
        possible = (holder[pairs.object] >= pairs.detection) | shared[pairs.object]
        if possible[asks].all():
            return pairs.take(asks)
        pairs = pairs.take(possible)


def _flattened(images: Sequence[Sample] | Sequence[Detections], class_ids: np.ndarray, rows: np.ndarray) -> Boxes:
    image_ids = np.repeat(np.arange(len(images)), [len(each.xyxy) for each in images])
    xyxy = np.concatenate([each.xyxy for each in images], dtype=np.float64)
    return Boxes(xyxy[rows], image_ids[rows], class_ids[rows])


def _side_by_side(
    first: np.ndarray, first_groups: np.ndarray, second: np.ndarray, second_groups: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of rows of `first` and `second` that share a group, and may overlap from left to right.

    The groups are laid end to end on one axis, so one sorted search serves them all, and a dense image is never
    compared box by box.
    """
    span = 4 * max(np.abs(first).max(initial=1), np.abs(second).max(initial=1))
    lefts, rights = (second_groups + second[:, edge] / span for edge in (0, 2))
    order = np.argsort(lefts)
    starts = np.searchsorted(np.maximum.accumulate(rights[order]), first_groups + first[:, 0] / span)
    counts = (np.searchsorted(lefts[order], first_groups + first[:, 2] / span, "right") - starts).clip(min=0)
    batch_starts = np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1
    for rows in np.split(np.arange(len(first)), batch_starts):
        count = counts[rows]
        yield (
            np.repeat(rows, count),
            order[np.repeat(starts[rows] - count.cumsum() + count, count) + np.arange(count.sum())],
        )
