"""Reads detections in the benchmarks' own result formats, and matches them to a set's images and classes."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgedet.arguments import as_path
from edgedet.data import roles
from edgedet.data.dataset import CocoIds, Dataset, Sample, class_places, distinct_classes
from edgedet.data.formats import coco
from edgedet.data.formats.result_rows import ResultRows, coco_rows, text_rows
from edgedet.data.names import folded
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.files import exists

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    split: str
    samples: list[Sample]
    found: list[Detections]
    classes: tuple[str, ...]


def read_results(path: str | Path, dataset: Dataset, split: str | None = None) -> Results:
    """Read COCO's JSON; a folder of VOC's files, one per class; or a folder of KITTI or plain files, one per image."""
    path = as_path(path, "The predictions")
    if not exists(path):
        raise EdgedetError(f"{path} does not exist. Give a COCO results file, or a folder of VOC or KITTI results.")
    by_id = path.suffix.lower() == ".json"
    rows = coco_rows(path) if by_id else text_rows(path, dataset)
    key_of = {
        each: (each.coco.image if each.coco else coco.identifier(each.name)) if by_id else folded(each.name)
        for each in dataset.samples
    }
    if unknown := rows.images.keys() - key_of.values():
        raise EdgedetError(
            f"{path} has results for '{min(map(str, unknown))}', which {dataset.path} has no labels for."
        )
    split = split or _split_holding(path, dataset, key_of, set(rows.images))
    samples = roles.select(dataset, split)
    if len(keys := {key_of[sample] for sample in samples}) < len(samples):
        raise EdgedetError(f"Images of {dataset.path} share names or ids. Say which {path} is for, with --split.")
    if rows.images and keys.isdisjoint(rows.images):
        raise EdgedetError(f"{path} has no results for the split '{split}'. Name the right one with --split.")
    if without := len(keys - rows.images.keys()):
        log.info("%d of %d images have no results; their objects count as missed.", without, len(keys))
    if outside := len(rows.images.keys() - keys):
        log.info("The results of %d images outside the split '%s' are not scored.", outside, split)
    classes = distinct_classes([*dataset.classes, *(() if by_id else map(str, rows.labels))])
    places = [rows.images.get(key_of[sample], -1) for sample in samples]
    found = _detections(path, rows, list(zip(samples, places, strict=True)), dataset, classes, by_id)
    return Results(split, samples, found, classes)


def coco_ids(sample: Sample, dataset: Dataset) -> CocoIds:
    """For labels in another format, an image's id is its name and the classes count from 1."""
    return sample.coco or CocoIds(coco.identifier(sample.name), dict(enumerate(dataset.classes, 1)))


def _split_holding(path: Path, dataset: Dataset, key_of: dict[Sample, int | str], wanted: set[int | str]) -> str:
    if not wanted:
        return roles.default_scoring_split(dataset, ())
    keys = {name: {key_of[sample] for sample in samples} for name, samples in dataset.splits.items()}
    if not dataset.splits_given:
        return "val" if wanted == keys.get("val") else "all"
    holding = [name for name in ("test", "val", "train") if wanted <= keys.get(name, set())]
    exact = [name for name in holding if wanted == keys[name]]
    if holding == ["train"] and wanted == {key_of[sample] for sample in roles.select(dataset, roles.HELD_OUT)}:
        return roles.HELD_OUT
    if len(exact or holding) > 1:
        raise EdgedetError(
            f"{path} could be for {' or '.join(holding)}, whose image ids overlap. Name one with --split."
        )
    return next(iter(exact or holding), None) or next((name for name in keys if wanted <= keys[name]), "all")


def _detections(
    path: Path,
    rows: ResultRows,
    images: list[tuple[Sample, int]],
    dataset: Dataset,
    classes: tuple[str, ...],
    by_id: bool,
) -> list[Detections]:
    """`images` pairs each sample with its place among `rows.images`, or with -1."""
    image_ids, label_ids = np.asarray(rows.image_ids), np.asarray(rows.label_ids)
    values, order = np.asarray(rows.values).reshape(-1, 5), np.argsort(image_ids, kind="stable")
    starts = np.searchsorted(image_ids[order], np.arange(-1, len(rows.images) + 1))
    labels, tables, found = list(rows.labels), dict[int, np.ndarray](), []
    for sample, place in images:
        source = id(sample.coco.categories) if by_id and sample.coco else 0  # each COCO file numbers its own classes
        if source not in tables:
            names = coco_ids(sample, dataset).categories if by_id else {label: str(label) for label in labels}
            places = class_places((names.get(label, "") for label in labels), classes)
            tables[source] = np.where([label in names for label in labels], places, -2)
        own = order[starts[place + 1] : starts[place + 2]]
        class_ids = tables[source][label_ids[own]]
        if (class_ids == -2).any():
            unknown = labels[label_ids[own[class_ids.argmin()]]]
            raise EdgedetError(f"{path}: category_id {unknown} is not among the labels' categories")
        # A category that is no class, such as DontCare or an unused parent, has nothing to be scored against.
        own, class_ids = own[class_ids >= 0], class_ids[class_ids >= 0]
        found.append(Detections(values[own, 1:], values[own, 0], class_ids, classes))
    return found
