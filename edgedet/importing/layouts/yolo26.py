"""YOLO26 and YOLOv10, which need no NMS: the best boxes, each as corners, a score and a class."""

from collections.abc import Iterator

from edgedet.importing.layouts.layout import Layout, Outputs, Reading
from edgedet.importing.layouts.nodes import columns, score_and_class


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    nodes, labels = columns("xyxy", "out0", 0, 4) + score_and_class("out0", 4, 5), outputs.values[0][..., 5]
    doubt = "its last column is not a class" if (labels != labels.round()).any() else None
    yield Reading(nodes, outputs.shapes[0][1], classes, doubt=doubt)


LAYOUT = Layout(
    looks_like="(1, boxes, 6)",
    fits=lambda outputs: [shape[2:] for shape in outputs.shapes] == [(6,)],
    class_counts=lambda outputs: None,
    readings=_readings,
    nms_iou=1,
)
