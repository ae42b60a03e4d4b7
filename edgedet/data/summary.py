"""A data set in numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from edgedet.data.dataset import DONT_CARE, Dataset, Problem, Sample, class_key
from edgedet.data.roles import with_images


@dataclass(frozen=True)
class Counts:
    images: int
    boxes: int
    """Difficult and crowd boxes included; KITTI's DontCare regions are not boxes."""
    difficult: int
    per_class: dict[str, int]


@dataclass(frozen=True)
class Summary(Counts):
    format: str
    classes: tuple[str, ...]
    splits: dict[str, Counts]
    splits_given: bool
    problems: list[Problem]


def summarise(dataset: Dataset, split: str | None = None) -> Summary:
    """Labels whose image is missing are not counted, unless the set has no images at all."""
    chosen = dataset.select((split or "all").split(","))
    counted = set(with_images(chosen) if with_images(dataset.samples) else chosen)
    splits = {
        name: _count([each for each in samples if each in counted], dataset.classes)
        for name, samples in dataset.splits.items()
    }
    return Summary(
        **vars(_count(list(counted), dataset.classes)),
        format=dataset.format,
        classes=dataset.classes,
        splits={name: counts for name, counts in splits.items() if counts.images},
        splits_given=dataset.splits_given,
        problems=dataset.problems,
    )


def _count(samples: Sequence[Sample], classes: Sequence[str]) -> Counts:
    labels = Counter(class_key(label) for sample in samples for label in sample.labels if label != DONT_CARE)
    difficult = sum(int(sample.difficult.sum()) - sample.labels.count(DONT_CARE) for sample in samples)
    return Counts(len(samples), labels.total(), difficult, {name: labels[class_key(name)] for name in classes})
