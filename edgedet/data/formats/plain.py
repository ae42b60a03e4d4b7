"""The text files of the stand-alone mAP tools: a class name and four pixel values in each row, counted as VOC does."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edgedet.data.dataset import LabelledBox, Sample
from edgedet.data.formats.labels import Labels
from edgedet.data.formats.rows import claim_by_rows, is_number, name_and_numbers, read_rows
from edgedet.data.formats.voc import from_inclusive
from edgedet.data.text import number
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

WITH_SIZES = "plain text (left, top, width, height)"
WITH_CORNERS = "plain text (left, top, right, bottom)"
_BACKWARDS_SHARE = 0.2


def claim(tree: Tree) -> list[Path]:
    return claim_by_rows(tree, lambda row: not is_number(row[0]) and len(_without_flag(name_and_numbers(row)[1])) == 4)


def read(labels: Labels, files: list[Path]) -> None:
    rows = {}
    for file in files:
        with labels.reading(file):
            rows[file] = list(read_rows(file, _object))
    # Read as corners, sizes give many boxes that end before they begin.
    backwards = [box.xyxy[2] < box.xyxy[0] or box.xyxy[3] < box.xyxy[1] for objects in rows.values() for box in objects]
    labels.format = WITH_SIZES if sum(backwards) > _BACKWARDS_SHARE * len(backwards) else WITH_CORNERS
    log.info("Reading %s as %s.", labels.tree.path, labels.format)
    for file, objects in rows.items():
        with labels.reading(file):
            placed = [box._replace(xyxy=to_xyxy(box.xyxy, labels.format)) for box in objects]
            labels.samples.append(Sample.of(file.stem, file, labels.image(file, file.stem), placed))


def to_xyxy(values: Sequence[float], layout: str) -> Sequence[float]:
    left, top, third, fourth = values
    return from_inclusive(left, top, left + third, top + fourth) if layout == WITH_SIZES else from_inclusive(*values)


def _without_flag(values: list[str]) -> list[str]:
    return values[:-1] if values[-1:] == ["difficult"] else values


def _object(row: list[str]) -> LabelledBox:
    name, values = name_and_numbers(row)
    if len(_without_flag(values)) != 4:
        raise EdgedetError(f"a class and 4 numbers with spaces between are needed, and this has {len(values)}")
    return LabelledBox(name, [number(value, "a value") for value in values[:4]], difficult=len(values) > 4)
