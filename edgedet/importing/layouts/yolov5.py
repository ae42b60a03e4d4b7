"""YOLOv5, YOLOv6 and YOLOv7: for each anchor, a box by its centre, an objectness and the class scores."""

from collections.abc import Iterator

from edgedet.importing.layouts.layout import Layout, Outputs, Reading
from edgedet.importing.layouts.nodes import corners, with_objectness


def _fits(outputs: Outputs) -> bool:
    first, *raw_maps = outputs.shapes  # older releases give each level's raw map too
    return len(first) == 3 and first[2] > 5 and all(len(shape) == 5 for shape in raw_maps)


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    yield Reading(corners("xyxy", "out0") + with_objectness("out0", len(classes)), outputs.shapes[0][1], classes)


LAYOUT = Layout(
    looks_like="(1, anchors, 5 + classes)",
    fits=_fits,
    class_counts=lambda outputs: [outputs.shapes[0][2] - 5],
    readings=_readings,
    nms_iou=0.45,
)
