"""Fills a template. All text is escaped, and a page loads nothing and runs no script."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import jinja2

_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#6b7280")
_MOST_TICKS = 6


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


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(Axis=Axis, colour=lambda place: _PALETTE[place % len(_PALETTE)])
    return environment.get_template(template).render(values)
