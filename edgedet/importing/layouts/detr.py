"""DETR and its descendants: for each query, class logits, and a box by its centre as fractions of the input."""

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, columns, corners


def _fits(outputs: Outputs) -> bool:
    pair = outputs.shapes[:2]
    return list(map(len, pair)) == [3, 3] and pair[0][1] == pair[1][1] and 4 in (pair[0][2], pair[1][2])


def _places(outputs: Outputs) -> tuple[int, int]:
    """Of the logits and of the boxes. If both have four columns, the logits come first, as in DETR itself."""
    return (0, 1) if outputs.shapes[1][2] == 4 else (1, 0)


def _logits(outputs: Outputs) -> int:
    return outputs.shapes[_places(outputs)[0]][2]


def _read(outputs: Outputs, classes: int) -> Reading:
    logits, boxes = (f"out{place}" for place in _places(outputs))
    # DETR has one more logit, for "no object", and a softmax. Its descendants have neither.
    activation = "Softmax<axis = 2>" if _logits(outputs) > classes else "Sigmoid"
    nodes = f"""
        {corners("xyxy", boxes, outputs.input_wh)}
        shares = {activation}({logits})
        {columns("class_scores", "shares", 0, classes)}
        best = ReduceMax<axes = [2], keepdims = 0>(class_scores)
    """
    return Reading(nodes, outputs.shapes[0][1])


LAYOUT = Layout(
    looks_like="(1, queries, logits) and (1, queries, 4)",
    fits=_fits,
    is_sure=lambda outputs: "Softmax" in outputs.operators and outputs.shapes[0][1] not in outputs.cell_counts,
    class_counts=lambda outputs: [_logits(outputs) - 1, _logits(outputs)],
    read=_read,
    nms_iou=1,
)
