"""The files of a data set, listed once, and the search for each label's image."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from edgedet.data.images import IMAGE_SUFFIXES
from edgedet.data.names import (
    IMAGE_FOLDERS,
    ROLE_FOLDERS,
    Namesakes,
    Place,
    best_match,
    folded,
    folder_place,
    place_of,
    split_name,
    stem_of,
)
from edgedet.data.text import read_head
from edgedet.errors import EdgedetError
from edgedet.files import exists

MOST_FILES = 5_000_000
BROKEN_LINKS = "broken links"
EXACT = 1 << 16
"""The closeness of an image that lies just where its label file says."""

Skipped = dict[str, list[Path]]
"""What was found and not used, by kind. A file is listed once for each such thing in it."""

_MASK_FOLDERS = frozenset({"segmentationclass", "segmentationobject", "segmentationclassaug", "image_3", "masks"})


class ImageMatch(NamedTuple):
    path: Path
    closeness: int


class Tree:
    def __init__(self, path: Path, images: Path | None = None, *, config: Path | None = None) -> None:
        """`config` is a YOLO data.yaml that the user named."""
        self.config, self.has_own_image_folder = config, bool(images)
        for given in filter(None, (path, images)):
            if not exists(given):
                raise EdgedetError(f"{given} does not exist. Give a data set's folder or its label file.")
        self.path = Path(os.path.abspath(path))  # noqa: PTH100  (resolve() would follow links out of the layout)
        self.root = self.path if path.is_dir() else self.path.parent
        self.skipped: Skipped = defaultdict(list)
        self.files = list(walk(self.root, self.skipped)) if path.is_dir() else [self.path]
        if self.root.name.lower() in ROLE_FOLDERS:  # the labels' own folder was named, and the splits lie above it
            for lists in (parent / "ImageSets" for parent in self.root.parents[:2]):
                self.files += walk(lists, self.skipped) if lists.is_dir() else []
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for file in self.files:
            self._by_suffix[suffix_of(file)].append(file)
        if images:
            self.images = _images_among(list(walk(Path(os.path.abspath(images)), self.skipped)))  # noqa: PTH100
        else:
            self.images = _images_among(self.files if path.is_dir() else list(walk(self.root))) or self._next_door()
        self._by_place: dict[Place, list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_place[place_of(image)].append(image)
        self._stems = {place[-1] for place in self._by_place}
        self._folders = {place[:-1] for place in self._by_place}
        self._by_folder: dict[str, list[list[Path]]] = {}
        self._heads: dict[Path, str] = {}

    def with_suffix(self, suffix: str) -> list[Path]:
        return self._by_suffix[suffix]

    def by_folder(self, suffix: str) -> list[list[Path]]:
        """The files with this suffix, in one list for each folder."""
        if suffix not in self._by_folder:
            runs = groupby(self.with_suffix(suffix), lambda file: split_name(str(file))[0])
            self._by_folder[suffix] = [list(files) for _, files in runs]
        return self._by_folder[suffix]

    def head(self, file: Path) -> str:
        """The start of a file, which each format looks at to recognise its own."""
        if file not in self._heads:
            self._heads[file] = read_head(file, 1 << 16 if suffix_of(file) == ".json" else 1 << 12).lstrip()
        return self._heads[file]

    def has_image(self, stem: str) -> bool:
        return folded(stem) in self._stems

    def has_image_in_place(self, label_file: Path) -> bool:
        return place_of(label_file) in self._by_place

    @cached_property
    def masks(self) -> set[Path]:
        """Pictures in folders such as masks/, if most are named like photos elsewhere."""
        suspects, photo_stems = [], set()
        for place, images in self._by_place.items():
            if _MASK_FOLDERS.isdisjoint(place[len(folder_place(str(self.root))) : -1]):
                photo_stems.add(place[-1])
            else:
                suspects += [(place[-1], image) for image in images]
        twins = sum(stem in photo_stems for stem, _ in suspects)
        return {image for _, image in suspects} if 2 * twins > len(suspects) else set()

    def find_image(self, written: str, label_file: Path) -> ImageMatch | None:
        """The image that a label file calls `written`, which may have folders and a suffix."""
        (folders, name), stem, near = split_name(written), folded(stem_of(written)), split_name(str(label_file))[0]
        expected = folder_place(f"{near}/{folders}")
        found, closeness = self._by_place.get((*expected, stem)), EXACT
        if not found:
            match = best_match(self._photos, written, label_file)
            beside = self._by_place.get((*folder_place(near), stem)) if match.depth < 2 else None
            # If the label's folder has other images, this one is missing, and a namesake next door is not it.
            homes = self._folders & {expected, folder_place(near)} if match.depth == 1 else ()
            if not beside and (not match.depth or any(match.entries[0][0][: len(home)] != home for home in homes)):
                return None
            found, closeness = beside or [image for _, image in match.entries[:8]], match.depth + bool(beside)
        if len({*map(place_of, found)} if len(found) > 1 else ()) == 1:  # a.jpg beside a.png or A.jpg
            found = [image for image in found if folded(image.name) == folded(name)] or found
            found = [image for image in found if image.stem == stem_of(name)] or found
            found = [image for image in found if image.parent.name == (Path(folders).name or Path(near).name)] or found
        if len(found) > 1:
            raise EdgedetError(
                f"'{written}' could be '{found[0]}' or '{found[1]}'; name the right folder with --images"
            )
        return ImageMatch(found[0], closeness)

    @cached_property
    def _photos(self) -> Namesakes[Path]:
        return Namesakes(
            (place, each) for place, images in self._by_place.items() for each in images if each not in self.masks
        )

    def _next_door(self) -> list[Path]:
        """For a path that names the labels alone, such as Annotations/, labels/val/ or annotations/x.json."""
        for level in (self.root, self.root.parent):
            if level is self.root or level.name.lower() in ROLE_FOLDERS:
                for sibling in level.parent.iterdir():
                    if sibling.name.lower() in IMAGE_FOLDERS and sibling.is_dir():
                        return _images_among(list(walk(sibling)))
        return _images_among(list(walk(self.root.parent))) if self.root.name.lower() in ROLE_FOLDERS else []


def suffix_of(file: Path) -> str:
    _, dot, suffix = file.name.rpartition(".")
    return dot and f".{suffix.lower()}"


def walk(root: Path, skipped: Skipped | None = None) -> Iterator[Path]:
    """Every visible file below `root`, in order. Links are followed. Everything else is added to `skipped`."""
    skipped = defaultdict(list) if skipped is None else skipped
    count, waiting = 0, [(root, frozenset[Path]())]
    while waiting:
        folder, above = waiting.pop()
        real, below = folder.resolve(), []
        if real in above:
            skipped["links back to a parent folder"].append(folder)
            continue
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            raise EdgedetError(f"Cannot list {folder}: {error.strerror}.") from error
        count += len(entries)
        if count > MOST_FILES:
            raise EdgedetError(f"{root} holds more than {MOST_FILES:,} files. Give the data set's own folder.")
        for entry in entries:
            path = folder / entry.name
            if entry.name.startswith((".", "__MACOSX")):
                if not entry.name.startswith(".edgedet-"):
                    skipped["hidden files and folders"].append(path)
            elif entry.is_symlink() and not os.path.exists(path):  # noqa: PTH110  (Path's raises if it has no right)
                skipped[BROKEN_LINKS].append(path)
            elif entry.is_file():
                yield path
            elif entry.is_dir():
                below.append((path, above | {real}))
            else:
                skipped["pipes and devices"].append(path)
        waiting += reversed(below)


def _images_among(files: list[Path]) -> list[Path]:
    return [file for file in files if suffix_of(file) in IMAGE_SUFFIXES]
