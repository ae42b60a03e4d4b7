"""File names that replace nothing: not an input, a namesake's output or another run's."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from edgedet.files import writing

_LONGEST_STEM_BYTES = 230  # leaves room for a number and a suffix


def numbered(stem: str, start: int = 1) -> Iterator[str]:
    """STEM, STEM-2, STEM-3 and so on."""
    while len(stem.encode(errors="replace")) > _LONGEST_STEM_BYTES:
        stem = stem[1:]
    return (stem if count == 1 else f"{stem}-{count}" for count in itertools.count(start))


def claim(path: Path) -> bool:
    """Create an empty file, unless the name is taken. Of two processes, only one can succeed."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
    return True


class Names:
    def __init__(self, folder: Path) -> None:
        self._folder, self._tried = folder, Counter[str]()

    def new(self, stem: str, suffix: str) -> Path:
        """Claim the first free name, as an empty file to write into."""
        return self._first(stem, suffix, claim)

    def hold(self, stem: str, suffix: str) -> Path:
        """Hold the first free name for a file that is written whole, without creating it. `release` it afterwards."""
        return self._first(stem, suffix, _hold)

    def _first(self, stem: str, suffix: str, take: Callable[[Path], bool]) -> Path:
        for name in numbered(stem, self._tried[stem + suffix] + 1):
            self._tried[stem + suffix] += 1
            if take(path := self._folder / f"{name}{suffix}"):
                break
        return path


def release(path: Path) -> None:
    _marker(path).unlink(missing_ok=True)


def _hold(path: Path) -> bool:
    if not claim(_marker(path)):
        return False
    if taken := os.path.lexists(path):  # looked at second, as another run writes its file before it releases the name
        release(path)
    return not taken


def _marker(path: Path) -> Path:
    return path.with_name(f".{path.name}.held")
