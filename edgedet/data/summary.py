"""A data set in numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from edgedet.class_names import class_key
from edgedet.data.dataset import DONT_CARE, USUAL_SPLITS, Dataset, Problem, Sample, all_facts
from edgedet.data.roles import with_images
from edgedet.data.sizes import BoxSizes, box_sizes


@dataclass(frozen=True)
class Counts:
    images: int
    boxes: int
    """Difficult and crowd boxes included; DontCare regions are not boxes."""
    difficult: int
    per_class: dict[str, int]


@dataclass(frozen=True)
class Summary(Counts):
    format: str
    classes: tuple[str, ...]
    splits: dict[str, Counts]
    splits_given: bool
    dont_care: int
    """Regions marked as left unlabelled."""
    sizes: BoxSizes | None
    skipped: dict[str, int]
    problems: list[Problem]


def summarise(dataset: Dataset, split: str | None = None) -> Summary:
    """Labels whose image is missing are not counted, unless the set has no images at all."""
    chosen = dataset.select((split or "all").split(","))
    counted = set(with_images(chosen) if with_images(dataset.samples) else chosen)
    splits = {
        name: _count([each for each in samples if each in counted], dataset.classes)
        for name, samples in sorted(dataset.splits.items(), key=lambda each: (*USUAL_SPLITS, each[0]).index(each[0]))
    }
    return Summary(
        **vars(_count(list(counted), dataset.classes)),
        format=dataset.format,
        classes=dataset.classes,
        splits={name: counts for name, counts in splits.items() if counts.images},
        splits_given=dataset.splits_given,
        dont_care=sum(sample.labels.count(DONT_CARE) for sample in counted),
        sizes=box_sizes(list(counted), dataset.classes),
        skipped=dataset.skipped,
        problems=dataset.problems,
    )


def _count(samples: Sequence[Sample], classes: Sequence[str]) -> Counts:
    spelt, labels = Counter(chain.from_iterable(sample.labels for sample in samples)), Counter[str]()
    regions = spelt.pop(DONT_CARE, 0)
    for label, count in spelt.items():
        labels[class_key(label)] += count
    facts = all_facts(samples)
    difficult = int((facts["difficult"] | facts["crowd"]).sum()) - regions
    return Counts(len(samples), labels.total(), difficult, {name: labels[class_key(name)] for name in classes})
