"""The rows of a result file, packed into arrays as they are read."""

import codecs
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from edgedet.class_names import class_key
from edgedet.data.dataset import Dataset
from edgedet.data.folders import list_files
from edgedet.data.formats import coco, kitti, plain
from edgedet.data.formats.rows import name_and_numbers, read_rows
from edgedet.data.formats.voc import from_inclusive
from edgedet.data.names import folded, stem_of
from edgedet.data.text import LARGEST_NUMBER, naming, numbers, read_bytes
from edgedet.errors import EdgedetError

_TIE_STEP = 2.0**-50
_ROWS_AT_ONCE = 20_000
_COCO_FORM = "COCO results are a list, each with image_id, category_id, bbox and score"


@dataclass
class ResultRows:
    images: dict[int | str, int] = field(default_factory=dict)
    labels: dict[int | str, int] = field(default_factory=dict)
    """Class names, or COCO's category ids. Like `images`, each has the number that the rows know it by."""
    image_ids: array = field(default_factory=lambda: array("i"))
    label_ids: array = field(default_factory=lambda: array("i"))
    values: array = field(default_factory=lambda: array("d"))
    """For each row, its score and its corners."""

    def add(self, image: int | str, label: int | str, score: float, xyxy: Sequence[float]) -> None:
        self.image_ids.append(self.images.setdefault(image, len(self.images)))
        self.label_ids.append(self.labels.setdefault(label, len(self.labels)))
        self.values.extend((score, *xyxy))


class _CocoResult(msgspec.Struct, gc=False):
    image_id: int | float | str
    category_id: int | float | str
    bbox: tuple[float, float, float, float]
    score: float


def coco_rows(path: Path) -> ResultRows:
    rows = ResultRows()
    with naming(path):
        for batch in _coco_batches(read_bytes(path).removeprefix(codecs.BOM_UTF8)):
            for written, known, ids in (
                ([each.image_id for each in batch], rows.images, rows.image_ids),
                ([each.category_id for each in batch], rows.labels, rows.label_ids),
            ):
                places = {each: known.setdefault(coco.identifier(each), len(known)) for each in dict.fromkeys(written)}
                ids.extend(map(places.__getitem__, written))
            values = np.column_stack([[each.score for each in batch], [each.bbox for each in batch]])
            if not (sane := (np.abs(values) < LARGEST_NUMBER).all(axis=1)).all():
                count = len(rows.values) // 5 + sane.argmin() + 1
                raise EdgedetError(f"result {count}: its score or bbox is not a number of a usual size")
            values[:, 3:] += values[:, 1:3]
            rows.values.frombytes(values.tobytes())
    return rows


def _coco_batches(content: bytes) -> Iterator[list[_CocoResult]]:
    """Only one batch is ever held as Python objects, which take many times the room of their text."""
    decode = msgspec.json.Decoder(_CocoResult, strict=False).decode
    try:
        entries = msgspec.json.decode(content, type=list[msgspec.Raw])
    except RecursionError as error:
        raise EdgedetError("it is nested too deeply to be results") from error
    except msgspec.ValidationError as error:
        raise EdgedetError(_COCO_FORM) from error
    except ValueError as error:
        raise EdgedetError(f"it is not valid JSON in UTF-8 ({error})") from error
    for start in range(0, len(entries), _ROWS_AT_ONCE):
        batch: list[_CocoResult] = []
        try:
            batch.extend(map(decode, entries[start : start + _ROWS_AT_ONCE]))
        except ValueError as error:
            raise EdgedetError(f"result {start + len(batch) + 1}: {error}. {_COCO_FORM}") from error
        yield batch


def text_rows(path: Path, dataset: Dataset) -> ResultRows:
    files = list_files([path], lambda file: file.suffix.lower() == ".txt", path)
    if not files:
        raise EdgedetError(f"{path} holds no results: name a COCO .json file, or a folder of .txt files.")
    names = {folded(sample.name) for sample in dataset.samples}
    per_image = any(folded(file.stem) in names for file in files)
    if len({file.name for file in files}) < len(files):
        raise EdgedetError(f"{path} holds more than one set of results. Give the folder of one.")
    rows = ResultRows()
    for file in files:
        with naming(file):
            image, label = (folded(file.stem), "") if per_image else ("", _class_of(file, dataset))
            if per_image:
                rows.images.setdefault(image, len(rows.images))
            for line, fields in read_rows(file):
                try:
                    if per_image:
                        rows.add(image, *_image_row(fields, dataset.format))
                    else:
                        name, score, xyxy = _class_row(fields)
                        # The devkit ranks equal scores in file order, which grouping by image would lose.
                        rows.add(name, label, score - abs(score) * line * _TIE_STEP, xyxy)
                except EdgedetError as error:
                    raise EdgedetError(f"line {line}: {error}") from error
    return rows


def _image_row(fields: list[str], label_format: str) -> tuple[str, float, Sequence[float]]:
    name, written = name_and_numbers(fields)
    values = numbers(written)
    if len(values) == kitti.NUMBERS + 1:
        return name, values[-1], values[3:7]
    if len(values) == 5 and not name.isdecimal():
        return name, values[0], from_inclusive(*plain.corners(values[1:], label_format))
    raise EdgedetError(
        f"a class name must be followed by KITTI's 15 numbers, or by a score and a box; this has {len(values)}"
    )


def _class_row(fields: list[str]) -> tuple[str, float, Sequence[float]]:
    if len(fields) < 6:
        raise EdgedetError(f"an image's name, a score and 4 corners are needed; this has {len(fields)} fields")
    score, *corners = numbers(fields[-5:])
    return folded(stem_of(" ".join(fields[:-5]))), score, from_inclusive(*corners)


def _class_of(file: Path, dataset: Dataset) -> str:
    """The class in the devkit's name comp4_det_test_CLASS.txt."""
    stem = class_key(file.stem)
    endings = [
        name
        for name in dataset.classes
        for form in {class_key(name), class_key(file_safe(name))}
        if stem == form or stem.endswith(f"_{form}")
    ]
    if not endings and "_det_" not in stem:
        raise EdgedetError(f"it is named after neither an image nor a class of {dataset.path}")
    return max(endings, key=len, default=stem.rpartition("_")[2])


def file_safe(name: str) -> str:
    return "".join(
        letter if letter.isalnum() or letter in "-_" else "_" if letter == " " else f"%{ord(letter):02X}"
        for letter in name
    )
