"""KITTI's label_2: one text file per image, with a type and 14 numbers in each row."""

from pathlib import Path

from edgedet.data.dataset import LabelledBox
from edgedet.data.formats.labels import Labels
from edgedet.data.formats.rows import claim_by_rows, is_number, name_and_numbers, read_rows
from edgedet.data.text import number
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

NUMBERS = 14


def claim(tree: Tree) -> list[Path]:
    files = claim_by_rows(
        tree, lambda row: not is_number(row[0]) and len(name_and_numbers(row)[1]) in (NUMBERS, NUMBERS + 1)
    )
    # Results look the same but for a score, and often lie next to the labels.
    return [file for file in files if file.parent.name.lower() == "label_2"] or files


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            rows = [(count, name_and_numbers(row)) for count, row in read_rows(file)]
            labels.skip("scores", file, sum(len(values) > NUMBERS for _, (_, values) in rows))
            labels.add(file, file.stem, labels.image(file, file.stem), rows, _box, unit="line")


def _box(row: tuple[str, list[str]]) -> LabelledBox:
    name, values = row
    if len(values) not in (NUMBERS, NUMBERS + 1):
        raise EdgedetError(f"KITTI has a type and {NUMBERS} numbers with spaces between, and this has {len(values)}")
    truncation, occlusion, _, *xyxy = (number(value, "a value") for value in values[:7])
    return LabelledBox(name, xyxy, truncation=truncation, occlusion=occlusion)
