"""The images that --calib names: some to calibrate on, and others to check on."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from edgedet import catalog
from edgedet.data import roles
from edgedet.data.dataset import Sample, split_key
from edgedet.data.images import find_images
from edgedet.data.reader import holds_labels, read_usable_dataset
from edgedet.errors import EdgedetError

Item = TypeVar("Item")

_MOST_TO_CALIBRATE = 32  # 16 can double the error, and 64 would lower it by only a few percent
_MOST_TO_CHECK = 500
_CHECK_SHARE = 4


@dataclass(frozen=True)
class CalibrationSet:
    calibrate: Sequence[Path]
    check: Sequence[Path]
    labels: Sequence[Sample] = ()
    """Of the images to check on, if they have any."""


def read_calibration_set(path: Path | None, *, trained: bool) -> CalibrationSet:
    """Split the images: in a data set, train calibrates and val checks. With no path, use the sample photos."""
    if path is None:
        photos = catalog.sample_photos()[: None if trained else 1]
        return CalibrationSet(photos, photos)
    labels: list[Sample] = []
    if path.exists() and holds_labels(path):
        training, labels = map(_shuffled, roles.training_and_validation([read_usable_dataset(path)]))
        calibrate, check = ([sample.require_image() for sample in part] for part in (training, labels))
    else:
        found = find_images(path)
        images = _shuffled([each for each in found if "test" not in map(split_key, each.relative_to(path).parts[:-1])])
        if len(images) < 1 + trained:
            raise EdgedetError(
                f"{path} has too few images: calibrating and checking need different ones. Give 100 or so."
            )
        held_out = max(1, len(images) // _CHECK_SHARE, len(images) - _MOST_TO_CALIBRATE)
        calibrate, check = images[held_out:] or images, images[:held_out]
    if not trained:  # there is no accuracy to keep
        return CalibrationSet(calibrate[:2], check[:1])
    return CalibrationSet(calibrate[:_MOST_TO_CALIBRATE], check[:_MOST_TO_CHECK], labels[:_MOST_TO_CHECK])


def _shuffled(images: list[Item]) -> list[Item]:
    return random.Random(0).sample(images, len(images))
