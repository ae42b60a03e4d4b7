"""Ultralytics' RT-DETR: a box by its centre as fractions, then either each class's score or one score and class."""

from collections.abc import Iterator

from edgedet.importing.layouts.layout import Layout, Outputs, Reading
from edgedet.importing.layouts.nodes import BEST, columns, corners, score_and_class

_MOST_QUERIES = 1000


def _is_selected(outputs: Outputs) -> bool:
    (table,) = outputs.values
    return table.shape[2] == 6 and bool((table[..., 5] == table[..., 5].round()).all())


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    per_class = columns("class_scores", "out0", 4, 4 + len(classes)) + BEST
    scores = score_and_class("out0", 4, 5) if _is_selected(outputs) else per_class
    yield Reading(corners("xyxy", "out0", outputs.input_wh) + scores, outputs.shapes[0][1], classes)


def _fits(outputs: Outputs) -> bool:
    first = outputs.shapes[0]
    return list(map(len, outputs.shapes)) == [3] and first[2] > 4 and first[1] <= _MOST_QUERIES


LAYOUT = Layout(
    looks_like="(1, queries, 6 or 4 + classes)",
    fits=_fits,
    class_counts=lambda outputs: None if _is_selected(outputs) else [outputs.shapes[0][2] - 4],
    readings=_readings,
    nms_iou=1,
)
