"""Matches the names that label files and lists give to the files on disk, without searching through namesakes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar

from edgedet.data.dataset import USUAL_SPLITS, split_key
from edgedet.data.images import IMAGE_SUFFIXES

Item = TypeVar("Item")
Place = tuple[str, ...]
"""A file's folders and stem, without the folders that only say what kind of file they hold."""

IMAGE_FOLDERS = frozenset({"images", "jpegimages", "image", "imgs", "img", "image_2"})
ROLE_FOLDERS = IMAGE_FOLDERS | {"annotations", "annotation", "labels", "label", "label_2", "xml", "xmls"}


def folded(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def split_name(written: str) -> tuple[str, str]:
    """The folders and the last name of a path with either kind of slash."""
    folders, _, name = written.replace("\\", "/").rpartition("/")
    return folders, name


def stem_of(written: str) -> str:
    """An image's name without folders or suffix. Other dots are part of the name."""
    name = split_name(written)[1]
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in IMAGE_SUFFIXES else name


@lru_cache(maxsize=1 << 12)
def folder_place(folders: str) -> Place:
    parts: list[str] = []
    for part in folded(folders).replace("\\", "/").split("/"):
        parts = parts[:-1] if part == ".." else parts if part in ("", ".") else [*parts, part]
    return tuple(part for part in parts if part not in ROLE_FOLDERS)


def place_of(file: Path) -> Place:
    """The same for train/images/a.jpg and train/labels/a.txt."""
    folders, name = split_name(str(file))
    return (*folder_place(folders), folded(name.rpartition(".")[0] or name))


@lru_cache(maxsize=1 << 6)
def split_words(file: Path) -> list[str]:
    """The usual splits that a file's name mentions."""
    return [key for key in map(split_key, re.split(r"[^a-z0-9]+", file.stem.lower())) if key in USUAL_SPLITS]


class Namesakes(Generic[Item]):
    """Finds the items whose place ends most like a given one: by the stem, then by its folder, and so on upwards."""

    def __init__(self, entries: Iterable[tuple[Place, Item]], depth: int = 0) -> None:
        self.entries, self.depth = list(entries), depth
        self._by_part: dict[str, Namesakes[Item]] | None = None
        self._by_split: dict[str, Namesakes[Item]] | None = None

    def closest(self, place: Place) -> "Namesakes[Item]":
        """Its `depth` is the number of parts that match, and 0 if not even the stem does."""
        node = self
        for part in reversed(place):
            if node.depth and len(node.entries) == 1:  # it needs no index, only a count of the parts that match
                own, depth = node.entries[0][0], node.depth
                while depth < min(len(own), len(place)) and split_key(own[~depth]) == split_key(place[~depth]):
                    depth += 1
                return Namesakes(node.entries, depth)
            if not (narrower := node._narrowed(part)):
                break
            node = narrower
        return node

    def _narrowed(self, part: str) -> "Namesakes[Item] | None":
        if self._by_part is None:
            self._by_part = self._grouped(by_split=False)
        if part in self._by_part or not self.depth or split_key(part) not in USUAL_SPLITS:
            return self._by_part.get(part)
        if self._by_split is None:  # val is also valid and val2017
            self._by_split = self._grouped(by_split=True)
        return self._by_split.get(split_key(part))

    def _grouped(self, *, by_split: bool) -> "dict[str, Namesakes[Item]]":
        groups, depth = defaultdict(list), self.depth + 1
        for entry in self.entries:
            if len(entry[0]) >= depth:
                groups[split_key(entry[0][-depth]) if by_split else entry[0][-depth]].append(entry)
        return {part: Namesakes(entries, depth) for part, entries in groups.items()}


def best_match(index: Namesakes[Item], written: str, file: Path) -> Namesakes[Item]:
    """What `file` means by the path `written`: one near the file, or else in the split that the file is named after."""
    folders, stem = split_name(written)[0], folded(stem_of(written))
    best = index.closest((*folder_place(f"{split_name(str(file))[0]}/{folders}"), stem))
    for split in split_words(file)[:1]:
        best = max(best, index.closest((split, *folder_place(folders), stem)), key=lambda each: each.depth)
    return best
