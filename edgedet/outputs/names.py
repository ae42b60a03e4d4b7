"""File names that replace nothing: not an input, a namesake's output or another run's."""

import itertools
from collections import Counter
from collections.abc import Iterator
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
        """Claim the first free name."""
        for name in numbered(stem, self._tried[stem + suffix] + 1):
            self._tried[stem + suffix] += 1
            if claim(path := self._folder / f"{name}{suffix}"):
                break
        return path
