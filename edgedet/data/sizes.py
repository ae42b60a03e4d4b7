"""How large a set's objects are, and the input size that keeps them visible."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgedet import boxes
from edgedet.data.checks import usable_boxes
from edgedet.data.dataset import Sample, class_places, distinct_classes

VISIBLE_PX = 16
"""The shorter side that an object should keep at the input: two cells of a detector's finest grid."""

_SIDE_STEP, _SMALLEST_SIDE = 32, 64
_SMALL_PERCENTILE = 25


@dataclass(frozen=True)
class BoxSizes:
    """Sizes are medians, in pixels of the images."""

    image_wh: tuple[int, int]
    box_wh: tuple[int, int]
    per_class_wh: dict[str, tuple[int, int]]
    needed_input_wh: tuple[int, int]
    """The smallest input at which three boxes in four keep a shorter side of VISIBLE_PX, up to the images' size."""
    needs_full_size: bool
    most_per_image: int


def box_sizes(samples: Sequence[Sample], classes: Sequence[str] | None = None) -> BoxSizes | None:
    """Measure the usable boxes of `classes`, or of all classes. None if there is no such box with an image."""
    table = usable_boxes(samples)
    names = classes or distinct_classes(dict.fromkeys(table.labels))
    class_ids = class_places(table.labels, names)
    rows = (class_ids >= 0) & np.isfinite(table.image_wh[:, 0])
    if not rows.any():
        return None
    sides, image_sides, class_ids = boxes.sides(table.xyxy[rows]), table.image_wh[rows], class_ids[rows]
    image_wh = _median([sample.size_wh for sample in samples if sample.size_wh])
    # An image of another size or shape is stretched to the same input.
    small = np.percentile((sides / image_sides * image_wh).min(axis=1), _SMALL_PERCENTILE)
    steps = np.round(np.array(image_wh) * min(1, VISIBLE_PX / small) / _SIDE_STEP)
    width, height = (steps * _SIDE_STEP).clip(min=_SMALLEST_SIDE).astype(int).tolist()
    return BoxSizes(
        image_wh,
        _median(sides),
        {names[place]: _median(sides[class_ids == place]) for place in np.unique(class_ids)},
        (width, height),
        bool(small <= VISIBLE_PX),
        int(np.bincount(table.sample_ids[rows]).max()),
    )


def _median(sides: np.ndarray | Sequence[tuple[int, int]]) -> tuple[int, int]:
    width, height = np.median(sides, axis=0).round().astype(int).tolist()
    return width, height
