"""Reading training images, of which a damaged one must not end a run of hours."""

import logging
from collections.abc import Sequence
from functools import cache

import numpy as np

from edgedet.data.checks import trainable
from edgedet.data.dataset import Sample
from edgedet.data.images import Reduced, read_reduced
from edgedet.errors import EdgedetError
from edgedet.train.augment import Source

log = logging.getLogger(__name__)

IGNORE = -1
"""The class of a region, such as a crowd, where nothing counts as background."""
BLANK = np.zeros((8, 8, 3), np.uint8)


def read_source(samples: Sequence[Sample], number: int, classes: Sequence[str], fit_wh: tuple[int, int]) -> Source:
    """One sample's image, with the boxes that can be learnt. A damaged one is blank, and has none."""
    sample = samples[number]
    if (reduced := read_reduced_or_warn(sample, fit_wh)) is None:
        return Source(number, BLANK, np.zeros((0, 4)), np.zeros(0, np.int64))
    bgr, size_wh = reduced
    xyxy, usable = trainable(sample.xyxy, size_wh)
    class_ids, crowd = sample.class_ids(classes), sample.facts["crowd"]
    usable &= (class_ids >= 0) | crowd
    class_ids[crowd] = IGNORE
    return Source(number, bgr, xyxy[usable] / (*size_wh, *size_wh), class_ids[usable])


def read_reduced_or_warn(sample: Sample, fit_wh: tuple[int, int]) -> Reduced | None:
    """A sample's image, halved for as long as it still covers `fit_wh`. A damaged one gives None and a warning."""
    try:
        return read_reduced(sample.require_image(), fit_wh)
    except EdgedetError as error:
        _warn_once(f"{error}. Training goes on without it.")
        return None


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
