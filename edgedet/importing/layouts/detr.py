"""DETR and its descendants: for each query, class logits, and a box by its centre as fractions of the input."""

from collections.abc import Iterator

import numpy as np

from edgedet.importing.layouts.layout import Layout, Outputs, Reading, are_shares
from edgedet.importing.layouts.nodes import BEST, corners, doubt_about_centres


def _fits(outputs: Outputs) -> bool:
    pair = outputs.shapes[:2]
    return list(map(len, pair)) == [3, 3] and pair[0][1] == pair[1][1] and 4 in (pair[0][2], pair[1][2])


def _places(outputs: Outputs) -> tuple[int, int]:
    """Of the logits and of the boxes. If both have four columns, the boxes are those between 0 and 1."""
    first, second = ((each.shape[2] == 4, are_shares(each)) for each in outputs.values[:2])
    return (0, 1) if second >= first else (1, 0)


def _class_counts(outputs: Outputs) -> list[int]:
    width = outputs.shapes[_places(outputs)[0]][2]
    return [width - 1, width]


def _readings(outputs: Outputs, classes: tuple[str, ...]) -> Iterator[Reading]:
    """DETR has a softmax, and one more logit for "no object". Its descendants have a sigmoid, some with a spare logit.

    A class with no name is a logit that the model never learnt, and is left out.
    """
    logits, boxes = _places(outputs)
    seen = outputs.values[logits]
    last_wins = seen.shape[2] > 1 and (seen.argmax(axis=2) == seen.shape[2] - 1).mean() > 0.5
    has_no_object = last_wins and np.median(seen[..., -1]) > 0
    doubts = {"softmax": None if last_wins else "its last logit is not one for 'no object'"}
    doubts["sigmoid"] = "its last logit is one for 'no object', which has no name" if has_no_object else None
    named = {"named": np.flatnonzero(list(map(bool, classes))).astype(np.int64)}
    for variant in ["softmax", "sigmoid"][len(classes) == seen.shape[2] :]:
        nodes = f"""
            {corners("xyxy", f"out{boxes}", outputs.input_wh)}
            shares = {"Softmax<axis = 2>" if variant == "softmax" else "Sigmoid"}(out{logits})
            class_scores = Gather<axis = 2>(shares, named)
            {BEST}
        """
        doubt = (
            "its scores are not logits"
            if are_shares(seen)
            else doubts[variant] or doubt_about_centres(outputs.values[boxes])
        )
        yield Reading(nodes, seen.shape[1], tuple(filter(None, classes)), variant, named, doubt)


LAYOUT = Layout(
    looks_like="(1, queries, logits) and (1, queries, 4)",
    fits=_fits,
    class_counts=_class_counts,
    readings=_readings,
    nms_iou=1,
)
