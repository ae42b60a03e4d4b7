"""Reads detections in the benchmarks' own result formats."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgedet.data.dataset import CocoIds, Dataset, Sample, class_key, class_places, distinct_classes
from edgedet.data.formats import coco, kitti, plain
from edgedet.data.formats.rows import name_and_numbers, read_rows
from edgedet.data.formats.voc import from_inclusive
from edgedet.data.roles import default_scoring_split
from edgedet.data.text import naming, number, read_json
from edgedet.data.tree import stem_of, walk
from edgedet.detections import Detections
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

_TIE_STEP = 2.0**-50


class _Row(NamedTuple):
    label: int | str
    """In COCO results, a category id."""
    score: float
    xyxy: Sequence[float]


@dataclass(frozen=True)
class Results:
    split: str
    samples: list[Sample]
    found: list[Detections]
    classes: tuple[str, ...]


def read_results(path: Path, dataset: Dataset, split: str | None = None) -> Results:
    """COCO's JSON; a folder of VOC's files, one per class; or a folder of KITTI or plain files, one per image."""
    if not path.exists():
        raise EdgedetError(f"{path} does not exist. Give a COCO results file, or a folder of VOC or KITTI results.")
    by_id = path.suffix.lower() == ".json"
    rows = _coco_rows(path) if by_id else _text_rows(path, dataset)

    def key(sample: Sample) -> int | str:
        return coco_ids(sample, dataset).image if by_id else sample.name.casefold()

    split = split or _split_holding(
        path, dataset, {name: set(map(key, each)) for name, each in dataset.splits.items()}, set(rows)
    )
    samples = dataset.select(split.split(","))
    if len(keys := set(map(key, samples))) < len(samples):
        raise EdgedetError(f"Images of {dataset.path} share names or ids. Say which {path} is for, with --split.")
    if unknown := rows.keys() - set(map(key, dataset.samples)):
        raise EdgedetError(
            f"{path} has results for '{min(map(str, unknown))}', which {dataset.path} has no labels for."
        )
    if rows and keys.isdisjoint(rows):
        raise EdgedetError(f"{path} has no results for the split '{split}'. Name the right one with --split.")
    if without := len(keys - rows.keys()):
        log.info("%d of %d images have no results; their objects count as missed.", without, len(keys))
    with naming(path):
        named = [
            [_named(row, coco_ids(sample, dataset)) if by_id else row for row in rows.get(key(sample), [])]
            for sample in samples
        ]
    classes = distinct_classes([*dataset.classes, *(str(row.label) for each in named for row in each)])
    return Results(split, samples, [_detections(each, classes) for each in named], classes)


def coco_ids(sample: Sample, dataset: Dataset) -> CocoIds:
    """For labels in another format, an image's id is its name and the classes count from 1."""
    return sample.coco or CocoIds(coco.identifier(sample.name), dict(enumerate(dataset.classes, 1)))


def _split_holding(path: Path, dataset: Dataset, keys: dict[str, set[int | str]], wanted: set[int | str]) -> str:
    if not dataset.splits_given or not wanted:
        return default_scoring_split(dataset, ())
    holding = [name for name in ("test", "val", "train") if wanted <= keys.get(name, set())]
    exact = [name for name in holding if wanted == keys[name]]
    if len(exact or holding) > 1:
        raise EdgedetError(
            f"{path} could be for {' or '.join(holding)}, whose image ids overlap. Name one with --split."
        )
    return next(iter(exact or holding), None) or next((name for name in keys if wanted <= keys[name]), "all")


def _named(row: _Row, ids: CocoIds) -> _Row:
    if row.label not in ids.categories:
        raise EdgedetError(f"category_id {row.label} is not among the labels' categories")
    return row._replace(label=ids.categories[row.label])


def _detections(rows: list[_Row], classes: tuple[str, ...]) -> Detections:
    xyxy = np.array([row.xyxy for row in rows], np.float64).reshape(-1, 4)
    return Detections(
        xyxy, np.array([row.score for row in rows]), class_places((str(row.label) for row in rows), classes), classes
    )


def _coco_rows(path: Path) -> dict[int | str, list[_Row]]:
    rows = defaultdict(list)
    with naming(path):
        entries = read_json(path)
        if not isinstance(entries, list):
            raise EdgedetError("COCO results are a list, each with image_id, category_id, bbox and score")
        for count, entry in enumerate(entries, 1):
            with naming(f"result {count}"):
                if not isinstance(entry, dict) or not entry.keys() >= {"image_id", "category_id"}:
                    raise EdgedetError("it needs image_id, category_id, bbox and score")
                row = _Row(
                    coco.identifier(entry["category_id"]),
                    number(entry.get("score"), "score"),
                    coco.to_xyxy(entry.get("bbox")),
                )
                rows[coco.identifier(entry["image_id"])].append(row)
    return rows


def _text_rows(path: Path, dataset: Dataset) -> dict[int | str, list[_Row]]:
    files = [file for file in (walk(path) if path.is_dir() else [path]) if file.suffix.lower() == ".txt"]
    if not files:
        raise EdgedetError(f"{path} holds no results: name a COCO .json file, or a folder of .txt files.")
    names = {sample.name.casefold() for sample in dataset.samples}
    per_image = any(file.stem.casefold() in names for file in files)
    if len({file.name for file in files}) < len(files):
        raise EdgedetError(f"{path} holds more than one set of results. Give the folder of one.")
    rows: dict[int | str, list[_Row]] = defaultdict(list)
    for file in files:
        with naming(file):
            if per_image:
                rows[file.stem.casefold()] += read_rows(file, partial(_image_row, layout=dataset.format))
            else:
                for name, row in _class_rows(file, dataset):
                    rows[name].append(row)
    return rows


def _image_row(fields: list[str], layout: str) -> _Row:
    name, written = name_and_numbers(fields)
    values = [number(value, "a value") for value in written]
    if len(values) == kitti.NUMBERS + 1:
        return _Row(name, values[-1], values[3:7])
    if len(values) == 5 and not name.isdecimal():
        return _Row(name, values[0], plain.to_xyxy(values[1:], layout))
    raise EdgedetError(
        f"a class name must be followed by KITTI's 15 numbers, or by a score and a box; this has {len(values)}"
    )


def _class_rows(file: Path, dataset: Dataset) -> Iterator[tuple[str, _Row]]:
    """The devkit's comp4_det_test_CLASS.txt."""
    stem = class_key(file.stem)
    endings = [
        name
        for name in dataset.classes
        for form in {class_key(name), class_key(file_safe(name))}
        if stem == form or stem.endswith(f"_{form}")
    ]
    if not endings and "_det_" not in stem:
        raise EdgedetError(f"it is named after neither an image nor a class of {dataset.path}")
    label = max(endings, key=len, default=stem.rpartition("_")[2])

    def parse(fields: list[str]) -> tuple[str, list[float]]:
        if len(fields) < 6:
            raise EdgedetError(f"an image's name, a score and 4 corners are needed; this has {len(fields)} fields")
        return stem_of(" ".join(fields[:-5])).casefold(), [number(value, "a value") for value in fields[-5:]]

    for place, (name, (score, *corners)) in enumerate(read_rows(file, parse)):
        # The devkit ranks equal scores in file order, which grouping by image would lose.
        yield name, _Row(label, score - abs(score) * place * _TIE_STEP, from_inclusive(*corners))


def file_safe(name: str) -> str:
    return "".join(
        letter if letter.isalnum() or letter in "-_" else "_" if letter == " " else f"%{ord(letter):02X}"
        for letter in name
    )
