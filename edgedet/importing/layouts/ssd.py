"""SSD and others that decode their own boxes: for each anchor, scores from 0 to 1, and a box in another output."""

from collections.abc import Iterator

import numpy as np

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, are_shares
from edgedet.importing.layouts.nodes import BEST, box_forms, columns, reshaped


def _places(outputs: Outputs) -> tuple[int, int] | None:
    """Of the scores and of the boxes."""

    def fit(scores: tuple[int, ...], boxes: tuple[int, ...]) -> bool:
        return len(scores) == 3 and boxes[2:] in ((4,), (1, 4)) and boxes[1] in scores[1:]

    def unlike_scores(places: tuple[int, int]) -> tuple[bool, float]:
        return not are_shares(outputs.values[places[0]]), float(outputs.values[places[0]].mean())

    orders = [(0, 1), (1, 0)] if len(outputs.shapes) == 2 else []
    fitting = [order for order in orders if fit(*(outputs.shapes[place] for place in order))]
    return min(fitting, key=unlike_scores, default=None)


def _scores(outputs: Outputs) -> tuple[np.ndarray, bool]:
    """The scores with a row for each box, and whether the graph gives them with a row for each class."""
    scores, boxes = (outputs.values[place] for place in _places(outputs) or ())
    turned = scores.shape[1] != boxes.shape[1]
    return scores.swapaxes(1, 2) if turned else scores, turned


def _background(scores: np.ndarray) -> int | None:
    """The column that wins for most anchors, if it is the first or the last."""
    typical = np.median(scores, axis=(0, 1))
    return next((column for column in (0, len(typical) - 1) if len(typical) > 1 and typical[column] > 0.5), None)


def _class_counts(outputs: Outputs) -> list[int]:
    """A list of names may have one for the background, or not."""
    scores, _ = _scores(outputs)
    return [scores.shape[2]] if _background(scores) is None else [scores.shape[2] - 1, scores.shape[2]]


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    (scores, boxes), (seen, turned) = _places(outputs) or (0, 0), _scores(outputs)
    (_, rows, width), background = seen.shape, _background(seen)
    first, end = int(background == 0), width - (background == width - 1)
    nodes = f"""
        {reshaped("given", f"out{boxes}", rows, 4)}
        by_box = {"Transpose<perm = [0, 2, 1]>" if turned else "Identity"}(out{scores})
        {columns("class_scores", "by_box", first, end)}
        {BEST}
    """
    names = classes[first:end] if len(classes) == width else classes
    for variant, form, doubt in box_forms("given", outputs.values[boxes], outputs.input_wh):
        yield Reading(nodes + form, rows, names, variant, doubt=doubt)


LAYOUT = Layout(
    looks_like="(1, anchors, scores) and (1, anchors, 4)",
    fits=lambda outputs: _places(outputs) is not None,
    class_counts=_class_counts,
    readings=_readings,
    nms_iou=0.45,
)
