"""The pictures that an import is checked on."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from edgedet import catalog
from edgedet.data import roles
from edgedet.data.dataset import Sample
from edgedet.data.images import find_images
from edgedet.data.reader import holds_labels, read_usable_dataset

Item = TypeVar("Item")

_MOST_TO_CHECK = 12
_MOST_TO_SCORE = 100


class Pictures(NamedTuple):
    name: str
    own: list[Path]
    """The user's, or else the sample photos."""
    labelled: list[Sample]


def read_pictures(images: Path | None) -> Pictures:
    if images is None:
        return Pictures("the sample photos", catalog.sample_photos(), [])
    if not (images.exists() and holds_labels(images)):
        return Pictures(str(images), _spread(find_images(images), _MOST_TO_CHECK), [])
    dataset = read_usable_dataset(images)
    # Settings are chosen by these scores, so val is better than test.
    has_val = dataset.splits_given and any(sample.labels for sample in dataset.splits.get("val", []))
    _, samples = roles.scoring_samples(dataset, "val" if has_val else "all")
    with_objects = [sample for sample in samples if sample.labels] or samples
    own = [sample.require_image() for sample in _spread(with_objects, _MOST_TO_CHECK)]
    return Pictures(str(images), own, _spread(samples, _MOST_TO_SCORE))


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most this many, from all over the list."""
    count = min(most, len(items))
    return [items[place * len(items) // count] for place in range(count)]
