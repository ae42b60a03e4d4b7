"""The text files of the stand-alone mAP tools: a class name and four pixel values in each row, counted as VOC does."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edgedet.data.dataset import LabelledBox
from edgedet.data.formats.labels import Labels
from edgedet.data.formats.rows import claim_by_rows, is_number, name_and_numbers, read_rows
from edgedet.data.text import number
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

WITH_SIZES = "plain text (left, top, width, height)"
WITH_CORNERS = "plain text (left, top, right, bottom)"


def claim(tree: Tree) -> list[Path]:
    return claim_by_rows(tree, lambda row: not is_number(row[0]) and len(_without_flag(name_and_numbers(row)[1])) == 4)


def read(labels: Labels, files: list[Path]) -> None:
    if labels.layout in ("corners", "sizes"):
        labels.format = WITH_CORNERS if labels.layout == "corners" else WITH_SIZES
    else:
        cause = "plain text does not say what a row's last two numbers are"
        labels.ask_layout(labels.tree.path, cause, "corners for right and bottom, or sizes for width and height")
    to_box = partial(_box, label_format=labels.format)
    for file in files:
        with labels.reading(file):
            image = labels.image(file, file.stem)
            labels.add(file, file.stem, image, read_rows(file), to_box, unit="line", inclusive=True)


def corners(values: Sequence[float], label_format: str) -> tuple[float, float, float, float]:
    left, top, third, fourth = values
    return (left, top, left + third, top + fourth) if label_format == WITH_SIZES else (left, top, third, fourth)


def _without_flag(values: list[str]) -> list[str]:
    return values[:-1] if values and values[-1].lower() == "difficult" else values


def _box(row: list[str], label_format: str) -> LabelledBox:
    name, values = name_and_numbers(row)
    if len(_without_flag(values)) != 4:
        raise EdgedetError(f"a class and 4 numbers with spaces between are needed, and this has {len(values)}")
    xyxy = corners([number(value, "a value") for value in values[:4]], label_format)
    return LabelledBox(name, xyxy, difficult=len(values) > 4)
