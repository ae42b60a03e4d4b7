"""Fills a template. All text is escaped, and a page loads nothing and runs no script."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from edgedet.data.text import read_head

_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#6b7280")
_MOST_TICKS = 6
_LETTER_WIDTH, _LINE_HEIGHT, _POINT_RADIUS = 7, 15, 13


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: tuple[float, ...]

    @classmethod
    def around(cls, title: str, values: Iterable[float]) -> "Axis":
        """Round ticks that take in all the values."""
        low, high = min(listed := list(values)), max(listed)
        rough = (high - low or abs(high) or 1) / _MOST_TICKS
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first = math.floor(low / step + 1e-9)
        return cls(
            title, tuple(round(n * step, 9) for n in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1))
        )

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class PointName(NamedTuple):
    text: str
    x: float
    y: float
    anchor: str


def name_points(
    area: Sequence[float], x: Axis, y: Axis, points: Sequence[tuple[float, float]], names: Sequence[str]
) -> list[PointName]:
    """Put each name at the nearest place beside its point where it covers no point and no other name."""
    left, bottom, across, up = area
    spots = [(left + across * x.share(first), bottom - up * y.share(second)) for first, second in points]
    taken = [(at_x - _POINT_RADIUS, at_x + _POINT_RADIUS, at_y, float(_POINT_RADIUS)) for at_x, at_y in spots]
    placed = []
    for (at_x, at_y), name in zip(spots, names, strict=True):
        width, gap = _LETTER_WIDTH * len(name), _POINT_RADIUS + 2
        places = [
            (start, at_y + lines * _LINE_HEIGHT)
            for lines in sorted(range(-len(points) - 1, len(points) + 2), key=abs)
            for start in (at_x + gap, at_x - gap - width)
        ]
        free = (
            (start, line)
            for start, line in places
            if left <= start <= left + across - width
            and bottom - up <= line <= bottom - _LINE_HEIGHT / 2
            and not any(
                start < end and start + width > begin and abs(line - at) < half + 7 for begin, end, at, half in taken
            )
        )
        start, line = next(free, places[0])
        taken.append((start, start + width, line, _LINE_HEIGHT / 2))
        is_right = start > at_x
        placed.append(PointName(name, start if is_right else start + width, line, "start" if is_right else "end"))
    return placed


def is_our_page(path: Path) -> bool:
    head = read_head(path, 1 << 13)
    return "default-src 'none'" in head and "--ink:" in head


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        Axis=Axis, name_points=name_points, zip=zip, colour=lambda place: _PALETTE[place % len(_PALETTE)]
    )
    return environment.get_template(template).render(values)
