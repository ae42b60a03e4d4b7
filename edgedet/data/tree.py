"""The files of a data set, listed once, and the search for each label's image."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from edgedet.data.dataset import USUAL_SPLITS, split_key
from edgedet.data.images import IMAGE_SUFFIXES, is_image
from edgedet.errors import EdgedetError

MOST_FILES = 5_000_000

_IMAGE_FOLDERS = {"images", "jpegimages", "image", "imgs", "img", "image_2"}
_ROLE_FOLDERS = _IMAGE_FOLDERS | {"annotations", "annotation", "labels", "label", "label_2", "xml", "xmls"}
# These hold pictures named like the photos, which are masks or another camera's view.
_OTHER_PICTURES = {"segmentationclass", "segmentationobject", "segmentationclassaug", "image_3", "masks"}


class Tree:
    def __init__(self, path: Path, images: Path | None = None, *, config: Path | None = None) -> None:
        """`config` is a YOLO data.yaml that the user named."""
        self.config = config
        for given in filter(None, (path, images)):
            if not given.exists():
                raise EdgedetError(f"{given} does not exist. Give a data set's folder or its label file.")
        self.path = Path(os.path.abspath(path))  # noqa: PTH100  (resolve() would follow links out of the layout)
        self.root = self.path if path.is_dir() else self.path.parent
        self.files = list(walk(self.root)) if path.is_dir() else [self.path]
        if self.root.name.lower() in _ROLE_FOLDERS:  # the labels' own folder was named, and the splits lie above it
            for lists in (parent / "ImageSets" for parent in self.root.parents[:2]):
                self.files += walk(lists) if lists.is_dir() else []
        if images:
            self.images = list(filter(is_image, walk(images.absolute())))
        else:
            below = self.files if path.is_dir() else walk(self.root)
            self.images = list(filter(is_image, below)) or self._images_next_door()
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for file in self.files:
            self._by_suffix[file.suffix.lower()].append(file)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[image.stem.casefold()].append(image)
            self._by_place[place_of(image.parent, image.stem)].append(image)

    def with_suffix(self, suffix: str) -> list[Path]:
        return self._by_suffix[suffix]

    def has_image(self, stem: str) -> bool:
        return stem.casefold() in self._by_stem

    def has_image_in_place(self, label_file: Path) -> bool:
        return place_of(label_file.parent, label_file.stem) in self._by_place

    def find_image(self, name: str, label_file: Path) -> Path | None:
        """The image that a label file calls `name`, which may have folders and a suffix."""
        written = PureWindowsPath(name)  # takes either kind of slash
        stem, near = stem_of(name), label_file.parent
        found = self._by_place.get(place_of(near.joinpath(*written.parent.parts), stem))
        found = found or self._by_place.get(place_of(near, stem)) or self._by_stem.get(stem.casefold(), [])
        if len(found) > 1:
            found = [image for image in found if image.name.casefold() == written.name.casefold()] or found
        if len(found) > 1:
            found = [image for image in found if image.parent.name == (written.parent.name or near.name)] or found
        if len(found) > 1:  # annotations/instances_val.json labels images/val/
            found = [image for image in found if split_key(image.parent.name) in split_words(label_file)] or found
        if len(found) > 1:
            raise EdgedetError(f"'{name}' could be {found[0]} or {found[1]}; name the right folder with --images")
        return found[0] if found else None

    def _images_next_door(self) -> list[Path]:
        """For a path that names the labels alone, such as Annotations/, labels/val/ or annotations/x.json."""
        for level in (self.root, self.root.parent):
            if level is self.root or level.name.lower() in _ROLE_FOLDERS:
                for sibling in level.parent.iterdir():
                    if sibling.name.lower() in _IMAGE_FOLDERS and sibling.is_dir():
                        return list(filter(is_image, walk(sibling)))
        return list(filter(is_image, walk(self.root.parent))) if self.root.name.lower() in _ROLE_FOLDERS else []


def stem_of(name: str) -> str:
    """An image's name without folders or suffix. Other dots are part of the name."""
    written = PureWindowsPath(name)
    return written.stem if written.suffix.lower() in IMAGE_SUFFIXES else written.name


def split_words(file: Path) -> list[str]:
    """The usual splits that a file's name mentions."""
    return [key for key in map(split_key, re.split(r"[^a-z0-9]+", file.stem.lower())) if key in USUAL_SPLITS]


def place_of(folder: Path, stem: str) -> tuple[str, ...]:
    """The same for train/images/a.jpg and train/labels/a.txt."""
    return (*(part for part in folder.parts if part.lower() not in _ROLE_FOLDERS), stem.casefold())


def walk(root: Path) -> Iterator[Path]:
    """Every visible file below `root`, in order. Links are followed, except those that lead back up."""
    count, waiting = 0, [(root, frozenset[Path]())]
    while waiting:
        folder, above = waiting.pop()
        real = folder.resolve()
        if real in above:
            continue
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            raise EdgedetError(f"Cannot list {folder}: {error.strerror}.") from error
        count += len(entries)
        if count > MOST_FILES:
            raise EdgedetError(f"{root} holds more than {MOST_FILES:,} files. Give the data set's own folder.")
        visible = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
        yield from (folder / entry.name for entry in visible if not entry.is_dir())
        below = [entry.name for entry in visible if entry.is_dir() and entry.name.lower() not in _OTHER_PICTURES]
        waiting += [(folder / name, above | {real}) for name in reversed(below)]
