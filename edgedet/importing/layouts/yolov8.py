"""YOLOv8 and YOLO11: a column for each cell, with a box by its centre and the class scores."""

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, columns, corners


def _read(outputs: Outputs, classes: int) -> Reading:
    # Turning the columns into rows comes last, where a host that picks the boxes itself can leave it out.
    nodes = f"""
        {corners("box_planes", "out0", axis=1)}
        {columns("class_planes", "out0", 4, 4 + classes, axis=1)}
        best = ReduceMax<axes = [1], keepdims = 0>(class_planes)
        xyxy = Transpose<perm = [0, 2, 1]>(box_planes)
        class_scores = Transpose<perm = [0, 2, 1]>(class_planes)
    """
    return Reading(nodes, outputs.shapes[0][2])


LAYOUT = Layout(
    looks_like="(1, 4 + classes, cells)",
    fits=lambda outputs: list(map(len, outputs.shapes)) == [3] and outputs.shapes[0][1] > 4,
    is_sure=lambda outputs: outputs.shapes[0][2] in outputs.cell_counts,
    class_counts=lambda outputs: [outputs.shapes[0][1] - 4],
    read=_read,
    nms_iou=0.7,
)
