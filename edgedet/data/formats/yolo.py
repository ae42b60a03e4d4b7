"""YOLO and Darknet: one text file per image, each row a class number and a box as fractions of the image."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from edgedet.data.dataset import LabelledBox, Sample
from edgedet.data.formats import shapes, yolo_config
from edgedet.data.formats.labels import Labels
from edgedet.data.formats.rows import claim_by_rows, is_number, read_rows
from edgedet.data.formats.yolo_columns import meaning_of_long_rows
from edgedet.data.names import place_of
from edgedet.data.text import numbers
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

_LONG_ROWS_SNIFFED = 2000
_CHOICES = "degrees or radians for an angle, polygon, or ignore-extra for a score, a track id or keypoints"


def claim(tree: Tree) -> list[Path]:
    return claim_by_rows(tree, lambda row: len(row) >= 5 and all(map(is_number, row)))


def read(labels: Labels, files: list[Path]) -> None:
    config = yolo_config.read_config(labels)
    labels.classes += config.names.values()
    rows = _Rows(labels, files, config)
    for file in files:
        with labels.reading(file):
            image = labels.image(file, stem := file.stem)
            labels.add(file, stem, image, read_rows(file), partial(rows.box, file, image.size_wh), unit="line")
    if not labels.tree.images:
        cause = "YOLO boxes are fractions of their images, and none was found; name their folder with --images"
        labels.report(labels.tree.path, cause, blocks=True)
    _add_backgrounds(labels, files)
    yolo_config.assign_splits(labels, config)


def _add_backgrounds(labels: Labels, files: Sequence[Path]) -> None:
    """In YOLO, an image whose label file would lie among the others, and is not there, shows no object."""
    unlabelled = [image for image in labels.tree.images if image not in labels.opened]
    written = set(map(place_of, files)) if unlabelled else set()
    folders = {place[:-1] for place in written}
    for image in unlabelled:
        if (place := place_of(image))[:-1] in folders and place not in written:
            labels.samples.append(Sample.of(image.stem, image, labels.measured(image), []))
            labels.report(image, "the image has no label file, so it counts as showing no object")


class _Rows:
    def __init__(self, labels: Labels, files: Sequence[Path], config: yolo_config.Config) -> None:
        self._labels, self._files, self._config, self._asked = labels, files, config, set[Path]()

    def box(self, file: Path, size_wh: tuple[int, int] | None, row: list[str]) -> LabelledBox:
        if len(row) < 5:
            raise EdgedetError(f"YOLO has a class and 4 numbers with spaces between, and this has {len(row)} fields")
        class_id, *values = numbers(row)
        names = self._config.names
        if class_id not in names and (names or class_id < 0 or not class_id.is_integer()):
            known = f"'{self._config.names_file}' names {len(names)}" if names else "they are whole numbers"
            raise EdgedetError(f"there is no class {row[0]}; {known}, counted from 0")
        xyxy: Sequence[float]
        if len(values) == 4:
            xyxy = shapes.in_pixels(shapes.centred(*values), size_wh)
        else:
            xyxy = self._from_long_row(file, values, size_wh)
        return LabelledBox(names.get(int(class_id)) or str(int(class_id)), xyxy)

    def _from_long_row(self, file: Path, values: list[float], size_wh: tuple[int, int] | None) -> Sequence[float]:
        if self._layout == "polygon" and not len(values) % 2:
            return shapes.in_pixels(shapes.enclosing(values), size_wh)
        if self._layout in ("degrees", "radians") and len(values) == 5:
            degrees = values[4] if self._layout == "degrees" else math.degrees(values[4])
            return shapes.turned(shapes.in_pixels(shapes.centred(*values[:4]), size_wh), degrees)
        if self._layout == "ignore-extra":
            self._labels.skip("keypoints or other columns after a box", file)
        elif file not in self._asked:
            self._asked.add(file)
            cause = "the sixth column could be an angle, a score or a track id"
            if len(values) > 5:
                cause = "the columns from the sixth on could be keypoints, a score and a track id, or part of a polygon"
            self._labels.ask_layout(file, cause, _CHOICES, f"column 6 is {values[4]:g}")
        if values[0].is_integer() and abs(values[0]) > 1 and max(values[1:]) <= 1:
            raise EdgedetError("the second column looks like a track id; remove it, as the box must follow the class")
        return shapes.in_pixels(shapes.centred(*values[:4]), size_wh)

    @cached_property
    def _layout(self) -> str | None:
        if self._labels.layout or self._config.has_keypoints:
            return self._labels.layout or "ignore-extra"
        long_rows: list[list[float]] = []
        for file in self._files:
            with suppress(EdgedetError):  # it is reported in its turn
                found = (numbers(row[1:]) for _, row in read_rows(file) if len(row) > 5)
                long_rows += islice(found, _LONG_ROWS_SNIFFED)
            if len(long_rows) >= _LONG_ROWS_SNIFFED:
                break
        return meaning_of_long_rows(long_rows)
