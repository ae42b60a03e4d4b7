"""YOLOv5: for each of three anchors in a cell, a box by its centre, an objectness and the class scores."""

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, columns, corners

_ANCHORS_PER_CELL = 3


def _fits(outputs: Outputs) -> bool:
    first, *raw_maps = outputs.shapes  # older releases give each level's raw map too
    return len(first) == 3 and first[2] > 5 and all(len(shape) == 5 for shape in raw_maps)


def _read(outputs: Outputs, classes: int) -> Reading:
    nodes = f"""
        {corners("xyxy", "out0")}
        {columns("objectness", "out0", 4, 5)}
        {columns("given_object", "out0", 5, 5 + classes)}
        class_scores = Mul(objectness, given_object)
        best = ReduceMax<axes = [2], keepdims = 0>(class_scores)
    """
    return Reading(nodes, outputs.shapes[0][1])


LAYOUT = Layout(
    looks_like="(1, anchors, 5 + classes)",
    fits=_fits,
    is_sure=lambda outputs: outputs.shapes[0][1] / _ANCHORS_PER_CELL in outputs.cell_counts,
    class_counts=lambda outputs: [outputs.shapes[0][2] - 5],
    read=_read,
    nms_iou=0.45,
)
