"""What the formats with one text file per image share: finding their files by what the rows look like."""

import re
from collections.abc import Callable
from pathlib import Path

from edgedet.data.splits import list_files
from edgedet.data.text import read_lines
from edgedet.data.tree import Tree

NOT_LABELS = re.compile(
    r"classes|labels|names|obj|predefined_classes|_darknet|notes|label-layout|(readme|licen[cs]e|requirements).*",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_FILES_SNIFFED = 200
_ROWS_SNIFFED = 3
_FEWEST_FIELDS = 5


def claim_by_rows(tree: Tree, fits: Callable[[list[str]], bool]) -> list[Path]:
    """Every text file of each folder in which most files begin with a row that fits."""
    claimed, others = [], []
    for files in _by_folder(tree):
        heads = (tree.head(file).splitlines() for file in files[:: len(files) // _FILES_SNIFFED + 1])
        starts = [rows for head in heads if (rows := [line for line in head if line.strip(" \t,;")][:_ROWS_SNIFFED])]
        if starts and 2 * sum(any(fits(fields_of(row)) for row in rows) for rows in starts) >= len(starts):
            claimed += files
        else:
            others += [(file, not starts) for file in files]
    if not claimed:
        return []
    # One split's files may all be empty, or all be broken, and are labels none the less.
    return claimed + [f for f, empty in others if tree.has_image_in_place(f) or (empty and tree.has_image(f.stem))]


def read_rows(file: Path) -> list[tuple[int, list[str]]]:
    """The fields of each row, with its line number."""
    return [(count, fields_of(line)) for count, line in read_lines(file)]


def fields_of(line: str) -> list[str]:
    """Fields have spaces, tabs, semicolons or commas between them. Among spaced fields, a comma parts nothing."""
    fields = line.split()
    if len(fields) >= _FEWEST_FIELDS and "," not in line and ";" not in line:
        return fields
    for separator in ";,":
        parts = [part.strip().strip('"') for part in line.strip(f" \t{separator}").split(separator)]
        if len(parts) >= _FEWEST_FIELDS and all(" " not in part and "\t" not in part for part in parts[1:]):
            return parts
    return fields


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def name_and_numbers(row: list[str]) -> tuple[str, list[str]]:
    """A row's leading words, which may be several, and the fields from its first number on."""
    first = next((place for place, field in enumerate(row) if place and is_number(field)), len(row))
    return " ".join(row[:first]), row[first:]


def _by_folder(tree: Tree) -> list[list[Path]]:
    lists, folders = set(list_files(tree)), []
    for files in tree.by_folder(".txt"):
        if "imagesets" not in map(str.lower, files[0].parts[-3:-1]):
            others = {file for file in files if NOT_LABELS.fullmatch(file.name[:-4]) and not tree.has_image(file.stem)}
            folders.append([file for file in files if file not in lists and file not in others])
    return folders
