"""COCO's average precision and recall, computed by pycocotools."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgedet import boxes
from edgedet.data.dataset import Sample
from edgedet.detections import Detections

_SUMMARY = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl")


def coco_ap(
    samples: Sequence[Sample], found: Sequence[Detections], classes: Sequence[str]
) -> tuple[dict[str, float], dict[str, float | None]]:
    """AP of each class that has an object, and COCO's twelve figures (None where no object is of that size)."""
    with contextlib.redirect_stdout(io.StringIO()):
        tables = [
            _indexed(rows, len(samples), len(classes)) for rows in (_labels(samples, classes), _detections(found))
        ]
        evaluation = COCOeval(*tables, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    precision = evaluation.eval["precision"][:, :, :, 0, -1]
    per_class = {
        name: float(precision[..., place].mean()) for place, name in enumerate(classes) if precision[0, 0, place] >= 0
    }
    return per_class, {
        name: float(value) if value >= 0 else None for name, value in zip(_SUMMARY, evaluation.stats, strict=True)
    }


def _indexed(rows: Iterator[dict[str, Any]], images: int, classes: int) -> COCO:
    table = COCO()
    table.dataset = {
        "images": [{"id": place} for place in range(images)],
        "categories": [{"id": place} for place in range(classes)],
        # From 1, because pycocotools takes a match with id 0 for no match.
        "annotations": [{**row, "id": count} for count, row in enumerate(rows, 1)],
    }
    table.createIndex()
    return table


def _rows(image_id: int, xyxy: np.ndarray, class_ids: np.ndarray, **columns: np.ndarray) -> Iterator[dict[str, Any]]:
    columns |= {"bbox": np.hstack([xyxy[:, :2], boxes.sides(xyxy)]), "category_id": class_ids}
    for values in zip(*(column[class_ids >= 0].tolist() for column in columns.values()), strict=True):
        yield {"image_id": image_id, **dict(zip(columns, values, strict=True))}


def _labels(samples: Sequence[Sample], classes: Sequence[str]) -> Iterator[dict[str, Any]]:
    for image_id, sample in enumerate(samples):
        areas = np.where(np.isnan(sample.facts["area"]), boxes.areas(sample.xyxy), sample.facts["area"])
        # An area outside every size range is how pycocotools can be made to ignore a difficult box.
        areas[sample.facts["difficult"]] = -1
        yield from _rows(
            image_id, sample.xyxy, sample.class_ids(classes), area=areas, iscrowd=sample.facts["crowd"].astype(int)
        )


def _detections(found: Sequence[Detections]) -> Iterator[dict[str, Any]]:
    for image_id, each in enumerate(found):
        yield from _rows(image_id, each.xyxy, each.class_ids, area=boxes.areas(each.xyxy), score=each.scores)
