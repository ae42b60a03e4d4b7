"""Finished detections, as D-FINE, RT-DETR and graphs with NMS give them: boxes, scores and classes in any order."""

import math
from collections.abc import Iterator

import numpy as np

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, are_shares
from edgedet.importing.layouts.nodes import box_forms, columns, reshaped, score_and_class


def _widths(outputs: Outputs) -> dict[int, int]:
    """The number of columns in each output, but for a count of the detections."""
    listed = {place: shape for place, shape in enumerate(outputs.shapes) if math.prod(shape) > 1}
    same_rows = len({shape[1] for shape in listed.values()}) == 1
    return {place: math.prod(shape[2:]) for place, shape in listed.items()} if same_rows else {}


def _fits(outputs: Outputs) -> bool:
    widths = _widths(outputs).values()
    return sum(widths) in (6, 7) and max(widths) >= 4  # a seventh column is the image's place in the batch


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    widths = _widths(outputs)
    rows = outputs.shapes[min(widths)][1]
    parts = "".join(reshaped(f"part{place}", f"out{place}", rows, width) for place, width in widths.items())
    joined = f"{parts} table = Concat<axis = 2>({', '.join(f'part{place}' for place in widths)})"
    table = np.concatenate([outputs.values[place].reshape(-1, width) for place, width in widths.items()], 1)
    width, whole = table.shape[1], (table == table.round()).all(axis=0)
    for first in range(width - 3):
        others = [column for column in range(width) if not first <= column < first + 4]
        scores = [column for column in others if are_shares(table[:, column]) and not whole[column]]
        labels = [column for column in others if whole[column]]
        if len(scores) == 1 and len(labels) == len(others) - 1:
            label = max(reversed(labels), key=lambda column: table[:, column].max())
            nodes = joined + columns("given", "table", first, first + 4) + score_and_class("table", scores[0], label)
            for variant, form, doubt in box_forms("given", table[:, first : first + 4], outputs.input_wh):
                yield Reading(nodes + form, rows, classes, variant, doubt=doubt)


LAYOUT = Layout(
    looks_like="boxes, scores and class numbers, apart or joined",
    fits=_fits,
    class_counts=lambda outputs: None,
    readings=_readings,
    nms_iou=1,
)
