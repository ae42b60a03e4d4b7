"""KITTI's label_2: one text file per image, with a type and 14 numbers in each row."""

from pathlib import Path

from edgedet.data.dataset import DONT_CARE, LabelledBox, Sample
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
            objects = list(read_rows(file, _object))
            labels.samples.append(Sample.of(file.stem, file, labels.image(file, file.stem), objects))


def _object(row: list[str]) -> LabelledBox:
    name, values = name_and_numbers(row)
    if len(values) not in (NUMBERS, NUMBERS + 1):
        raise EdgedetError(f"KITTI has a type and {NUMBERS} numbers with spaces between, and this has {len(values)}")
    truncation, occlusion, _, *xyxy = (number(value, "a value") for value in values[:7])
    if name.lower() == DONT_CARE.lower():
        return LabelledBox(DONT_CARE, xyxy, crowd=True)
    return LabelledBox(name, xyxy, truncation=truncation, occlusion=occlusion)
