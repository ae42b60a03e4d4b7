"""CSV files with one box to a row, as programs write them and as spreadsheets save them again."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from edgedet.data.formats.labels import Labels
from edgedet.data.text import number, read_text
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

Row = dict[str, str]
CORNERS = ("xmin", "ymin", "xmax", "ymax")

_TITLE_LINES = 20
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_ANGLES = ("angle", "rotation", "theta")


class Header(NamedTuple):
    line: int
    separator: str
    columns: list[str]


class Table:
    def __init__(self, required: tuple[str, ...], optional: tuple[str, ...], aliases: Mapping[str, str]) -> None:
        """Columns are named in lower case, with letters and digits only. The first is the image's name."""
        self._required, self._optional, self._aliases = required, optional, aliases

    def claim(self, tree: Tree) -> list[Path]:
        return [
            file for suffix in (".csv", ".tsv") for file in tree.with_suffix(suffix) if self._header(tree.head(file))
        ]

    def rows_by_image(self, labels: Labels, file: Path) -> dict[str, list[tuple[int, Row]]]:
        """Each image's rows, with their line numbers."""
        text = read_text(file)
        if not (header := self._header(text)):
            raise EdgedetError(f"it has no header with the columns {', '.join(self._required)}")
        columns, known = header.columns, (*self._required, *self._optional)
        if twice := [name for name in known if columns.count(name) > 1]:
            raise EdgedetError(f"it has two columns for {twice[0]}")
        for name in filter(None, columns):
            labels.skip("other columns", file, name not in known)
        images: dict[str, list[tuple[int, Row]]] = {}
        for line, cells in rows_of(text, header.separator):
            if line <= header.line or (cells[0].startswith("#") and not any(cells[3:])):
                continue
            row = {name: cell for name, cell in zip(columns, cells, strict=False) if name in known or name in _ANGLES}
            if row.get("xmin", "")[:1] in ("x", "X") and self._names(cells) == columns:  # files were joined
                continue
            if any(cells[len(columns) :]) or not row.get(self._required[0]):
                raise EdgedetError(f"line {line} does not fit the header: it has more cells, or names no image")
            if any(cell_number(row, name) for name in _ANGLES if row.get(name)):
                raise EdgedetError(f"line {line} has an angle, and this format has only upright boxes")
            images.setdefault(row[self._required[0]], []).append((line, row))
        return images

    def _header(self, text: str) -> Header | None:
        for line, content in enumerate(islice(io.StringIO(text[: 1 << 16], newline=None), _TITLE_LINES), 1):
            for separator in ",;\t|":
                columns = self._names(content.split(separator))
                if set(columns) >= set(self._required):
                    return Header(line, separator, self._names(next(rows_of(content, separator))[1]))
        return None

    def _names(self, cells: list[str]) -> list[str]:
        names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
        return [self._aliases[name] if self._aliases.get(name, name) not in names else name for name in names]


def rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, with their line numbers."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip().strip("\x1a") for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise EdgedetError(f"line {reader.line_num} is not valid CSV ({error})") from error


def cell_number(row: Row, column: str) -> float:
    """A decimal comma is read, unless it could be a mark of thousands."""
    cell = row.get(column) or None
    if cell and _MAYBE_THOUSANDS.fullmatch(cell):
        raise EdgedetError(f"{column} is '{cell}', which has two meanings; write decimals with a point, and no commas")
    return number(cell.replace(",", ".") if cell and "." not in cell else cell, column)


def has_box(row: Row, label_column: str) -> bool:
    """A row with only an image's name says that the image shows no object."""
    return any(row.get(name) for name in (label_column, *CORNERS))
