"""What the formats with one text file per image share: finding their files by what the rows look like."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from edgedet.data.splits import list_files
from edgedet.data.text import naming, read_head, read_lines
from edgedet.data.tree import Tree

Row = TypeVar("Row")

_NOT_LABELS = re.compile(
    r"classes|labels|names|obj|predefined_classes|_darknet|notes|(readme|licen[cs]e|requirements).*", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_FILES_SNIFFED = 200
_ROWS_SNIFFED = 3


def claim_by_rows(tree: Tree, fits: Callable[[list[str]], bool]) -> list[Path]:
    """Every text file of each folder in which most files begin with a row that fits."""
    lists, by_folder = set(list_files(tree)), defaultdict(list)
    for file in tree.with_suffix(".txt"):
        is_other = _NOT_LABELS.fullmatch(file.stem) and not tree.has_image(file.stem)
        if file not in lists and not is_other and "imagesets" not in map(str.lower, file.parts[-3:-1]):
            by_folder[file.parent].append(file)
    claimed, along = [], []
    for files in by_folder.values():
        heads = (read_head(file).splitlines() for file in files[:: len(files) // _FILES_SNIFFED + 1])
        starts = [rows for head in heads if (rows := [line.split() for line in head if line.strip()][:_ROWS_SNIFFED])]
        if starts and 2 * sum(any(map(fits, rows)) for rows in starts) >= len(starts):
            claimed += files
        else:  # one split's files may all be empty, or all be broken, and are labels none the less
            along += [
                file for file in files if tree.has_image_in_place(file) or (not starts and tree.has_image(file.stem))
            ]
    return claimed + along if claimed else []


def read_rows(file: Path, parse: Callable[[list[str]], Row]) -> Iterator[Row]:
    for line_number, line in read_lines(file):
        with naming(f"line {line_number}"):
            row = parse(line.split())
        yield row


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def name_and_numbers(row: list[str]) -> tuple[str, list[str]]:
    """A row's leading words, which may be several, and the fields from its first number on."""
    first = next((place for place, field in enumerate(row) if place and is_number(field)), len(row))
    return " ".join(row[:first]), row[first:]
