"""File names that replace nothing: not an input, a namesake's output or an earlier run's."""

import itertools
import os
from collections import defaultdict
from pathlib import Path


class Names:
    def __init__(self, folder: Path) -> None:
        self._folder, self._given = folder, set[str]()
        self._counts = defaultdict[str, "itertools.count[int]"](lambda: itertools.count(1))

    def new(self, stem: str, suffix: str) -> Path:
        """STEM, or else STEM-2 and so on. A name is taken from now on, though its file may come later."""
        while True:
            count = next(self._counts[stem + suffix])
            path = self._folder / f"{stem}{f'-{count}' if count > 1 else ''}{suffix}"
            if path.name.casefold() not in self._given and not os.path.lexists(path):
                self._given.add(path.name.casefold())
                return path
