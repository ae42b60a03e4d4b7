"""YOLOX: for each cell, a box's offset and log size in strides, an objectness and the class scores."""

from collections.abc import Iterator

import numpy as np

from edgedet.importing.layouts.layout import Layout, Outputs, Reading
from edgedet.importing.layouts.nodes import columns, corners, with_objectness


def _fits(outputs: Outputs) -> bool:
    first = outputs.shapes[0]
    return list(map(len, outputs.shapes)) == [3] and first[2] > 5 and outputs.pyramid(first[1]) is not None


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    cells, scores = outputs.pyramid(outputs.shapes[0][1]), with_objectness("out0", len(classes))
    assert cells is not None
    boxes = f"""
        {columns("offset", "out0", 0, 2)}
        {columns("log_size", "out0", 2, 4)}
        place = Add(offset, cell)
        centre = Mul(place, stride)
        size = Exp(log_size)
        half = Mul(size, half_stride)
        top_left = Sub(centre, half)
        bottom_right = Add(centre, half)
        xyxy = Concat<axis = 2>(top_left, bottom_right)
    """
    place, stride = np.split(cells[None], [2], axis=2)
    grid = {"cell": place, "stride": stride, "half_stride": stride / 2}
    yield Reading(boxes + scores, len(cells), classes, constants=grid)
    yield Reading(corners("xyxy", "out0") + scores, len(cells), classes, "decoded in the graph")


LAYOUT = Layout(
    looks_like="(1, cells, 5 + classes)",
    fits=_fits,
    class_counts=lambda outputs: [outputs.shapes[0][2] - 5],
    readings=_readings,
    nms_iou=0.45,
    usually_rgb=False,
)
