"""YOLOv8 and YOLO11: a column for each cell, with a box by its centre and the class scores."""

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, columns, corners


def _read(outputs: Outputs, classes: int) -> Reading:
    nodes = f"""
        rows = Transpose<perm = [0, 2, 1]>(out0)
        {corners("rows")}
        {columns("class_scores", "rows", 4, 4 + classes)}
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
