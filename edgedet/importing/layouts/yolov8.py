"""YOLOv8 and YOLO11: a column for each cell, with a box by its centre and the class scores."""

from collections.abc import Iterator

from edgedet.importing.layouts.layout import Layout, Outputs, Reading
from edgedet.importing.layouts.nodes import columns, corners


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    # Turning the columns into rows comes last, where a host that picks the boxes itself can leave it out.
    nodes = f"""
        {corners("box_planes", "out0", axis=1)}
        {columns("class_planes", "out0", 4, 4 + len(classes), axis=1)}
        best = ReduceMax<axes = [1], keepdims = 0>(class_planes)
        xyxy = Transpose<perm = [0, 2, 1]>(box_planes)
        class_scores = Transpose<perm = [0, 2, 1]>(class_planes)
    """
    yield Reading(nodes, outputs.shapes[0][2], classes)


def _fits(outputs: Outputs) -> bool:
    first = outputs.shapes[0]
    return list(map(len, outputs.shapes)) == [3] and first[1] > 4 and (first[2] > first[1] or _has_cells(outputs))


def _has_cells(outputs: Outputs) -> bool:
    return outputs.pyramid(outputs.shapes[0][2]) is not None


LAYOUT = Layout(
    looks_like="(1, 4 + classes, cells)",
    fits=_fits,
    class_counts=lambda outputs: [outputs.shapes[0][1] - 4],
    readings=_readings,
    nms_iou=0.7,
)
