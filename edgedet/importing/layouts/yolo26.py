"""YOLO26, which needs no NMS: its best boxes, each as corners, a score and a class."""

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, columns


def _read(outputs: Outputs, classes: int) -> Reading:
    nodes = f"""
        {columns("xyxy", "out0", 0, 4)}
        {columns("score_column", "out0", 4, 5)}
        {columns("class_column", "out0", 5, 6)}
        best = Flatten(score_column)
        best_class = Flatten(class_column)
    """
    return Reading(nodes, outputs.shapes[0][1])


LAYOUT = Layout(
    looks_like="(1, boxes, 6)",
    fits=lambda outputs: [shape[2:] for shape in outputs.shapes] == [(6,)],
    # RT-DETR gives the same shape with other contents; its attention samples a grid.
    is_sure=lambda outputs: "TopK" in outputs.operators and "GridSample" not in outputs.operators,
    class_counts=lambda outputs: None,
    read=_read,
    nms_iou=1,
)
