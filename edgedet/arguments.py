"""Checks on what a program passes to edgedet's public functions."""

import numbers
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from edgedet.errors import EdgedetError

PathLike = str | os.PathLike[str]
Size = str | int | tuple[int, int]
"""320, "640x384" or (640, 384)."""
OnProgress = Callable[[float | None, str], None]
"""Called with the share done, or None if that is unknown, and a line about the current step."""


def no_progress(share: float | None, doing: str) -> None:
    """The default `OnProgress`, which shows nothing."""


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise EdgedetError(f"{name} must be a path, not {value!r}.")
    return Path(value)


def optional_path(value: object, name: str) -> Path | None:
    return None if value is None else as_path(value, name)


def as_list(value: Any) -> list[Any]:
    """One item or several, as a list. A string is one item."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def require_number(value: object, name: str, least: float, most: float, *, whole: bool = False) -> None:
    kind = numbers.Integral if whole else numbers.Real
    if not isinstance(value, kind) or isinstance(value, bool) or not least <= value <= most:  # type: ignore[operator]
        number = "a whole number" if whole else "a number"
        raise EdgedetError(f"{name} must be {number} between {least:,} and {most:,}, not {value!r}.")


def size_text(size: Size) -> str:
    """A size as the command line writes it."""
    return "x".join(map(str, as_list(size)))
