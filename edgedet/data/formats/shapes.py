"""The upright box around each kind of shape."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from edgedet.data.formats.labels import NoBoxError
from edgedet.data.text import number
from edgedet.errors import EdgedetError

NOMINAL_WH = (1000, 1000)
"""Stands in for the size of a missing image, whose labels are only counted."""

_LARGEST_FRACTION = 2


def enclosing(values: Iterable[object]) -> list[float]:
    """The box around x, y, x, y..."""
    points = [number(value, "a point") for value in values]
    if not points or len(points) % 2:
        raise EdgedetError(f"a polygon needs pairs of x and y, and this has {len(points)} numbers")
    across, down = points[::2], points[1::2]
    return [min(across), min(down), max(across), max(down)]


def centred(x: float, y: float, width: float, height: float, radians: float = 0) -> list[float]:
    """The box around a rectangle that is turned about its centre."""
    if radians:
        cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
        width, height = abs(width) * cos + abs(height) * sin, abs(width) * sin + abs(height) * cos
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def turned(xyxy: Sequence[float], degrees: float, pivot: Sequence[float] | None = None) -> Sequence[float]:
    """The box around a box that is turned clockwise about `pivot`, or else about its centre."""
    if not degrees:
        return xyxy
    left, top, right, bottom = xyxy
    x, y, radians = (left + right) / 2, (top + bottom) / 2, math.radians(degrees)
    if pivot:
        across, down, cos, sin = x - pivot[0], y - pivot[1], math.cos(radians), math.sin(radians)
        x, y = pivot[0] + across * cos - down * sin, pivot[1] + across * sin + down * cos
    return centred(x, y, right - left, bottom - top, radians)


def ellipse(x: float, y: float, x_radius: float, y_radius: float, degrees: float = 0) -> list[float]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return centred(x, y, 2 * math.hypot(x_radius * cos, y_radius * sin), 2 * math.hypot(x_radius * sin, y_radius * cos))


def around_runs(lengths: Sequence[object], width: float) -> list[float]:
    """The box around a mask, given as lengths of runs of empty and filled pixels in turn, row by row."""
    ends = np.cumsum([number(length, "a run of the mask") for length in lengths])
    starts, stops = ends[:-1:2], ends[1::2]
    firsts, lasts = starts[stops > starts], stops[stops > starts] - 1
    if not len(firsts) or width < 1:
        raise NoBoxError("a mask is empty")
    wraps = (firsts // width != lasts // width).any()
    left, right = (0, width) if wraps else ((firsts % width).min(), (lasts % width).max() + 1)
    return [left, firsts.min() // width, right, lasts.max() // width + 1]


def in_pixels(fractions: Sequence[float], size_wh: tuple[int, int] | None) -> list[float]:
    if max(fractions) > _LARGEST_FRACTION or min(fractions) < -_LARGEST_FRACTION:
        raise EdgedetError("the numbers look like pixels, where this format has fractions of the image from 0 to 1")
    (left, top, right, bottom), (width, height) = fractions, size_wh or NOMINAL_WH
    return [left * width, top * height, right * width, bottom * height]
