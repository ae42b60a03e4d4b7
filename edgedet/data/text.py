"""Reading label files within stated limits. Errors give the cause; the caller adds the file."""

import io
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from edgedet.errors import EdgedetError

LARGEST_LABEL_FILE_MB = 1024
LARGEST_NUMBER = 1e9


@contextmanager
def naming(where: object) -> Iterator[None]:
    """Put a file or a line in front of any error raised inside."""
    try:
        yield
    except EdgedetError as error:
        raise EdgedetError(f"{where}: {error}") from error


def read_bytes(path: Path) -> bytes:
    try:
        with io.FileIO(path) as file:
            size = os.fstat(file.fileno()).st_size
            if size > LARGEST_LABEL_FILE_MB * 2**20:
                raise EdgedetError(f"it is over the limit of {LARGEST_LABEL_FILE_MB} MB for one label file; split it")
            return file.readall()
    except OSError as error:
        raise EdgedetError(f"cannot read it: {error.strerror}") from error


def read_head(path: Path, size: int = 2048) -> str:
    """Enough of a file to tell its format by."""
    try:
        with path.open("rb") as file:
            return file.read(size).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""  # whichever reader takes the file reports this


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EdgedetError("it is not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path, *, comments: bool = True) -> list[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    return [(n, line) for n, line in lines if line.strip(" \t,;\x1a") and not (comments and line[0] == "#")]


def read_json(path: Path, *, lower_keys: bool = False) -> Any:
    try:
        return json.loads(read_bytes(path), object_pairs_hook=_with_lower_keys if lower_keys else None)
    except RecursionError as error:
        raise EdgedetError("it is nested too deeply") from error
    except ValueError as error:
        raise EdgedetError(f"it is not valid JSON ({error})") from error


def read_xml(path: Path) -> ElementTree.Element:
    """Tags come back in lower case, and without their namespace."""
    try:
        root = ElementTree.fromstring(read_bytes(path))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise EdgedetError(f"it is not valid XML ({error})") from error
    for element in root.iter():
        if not element.tag.islower() or "}" in element.tag:
            element.tag = element.tag.rpartition("}")[2].lower()
    return root


def is_true(value: object) -> bool:
    return bool(value) and str(value).strip().lower() in ("1", "1.0", "true", "yes")


def _with_lower_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key.lower(): value for key, value in pairs}


def printable(text: str) -> str:
    """A class or a file may be named with codes that a terminal would act on."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text)


def class_name(value: object) -> str:
    if not (type(value) in (str, int) and (name := str(value).strip())):
        raise EdgedetError(f"a class is named {str(value)[:40]!r}, where a name such as 'cat' is needed")
    return name


def number(value: object, what: str) -> float:
    try:
        parsed = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        parsed = math.nan
    if not abs(parsed) < LARGEST_NUMBER:
        found = "missing" if value is None else f"{str(value)[:40]!r}"
        raise EdgedetError(f"{what} is {found}, where a number such as 12.5 is needed")
    return parsed


def numbers(fields: list[str]) -> list[float]:
    """`number` for a whole row, at a fraction of the cost."""
    try:
        values = list(map(float, fields))
        if sum(map(abs, values)) < LARGEST_NUMBER:
            return values
    except ValueError:
        pass
    return [number(field, "a value") for field in fields]
