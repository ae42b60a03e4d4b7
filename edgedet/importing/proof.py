"""Tests a reading on pictures, with no labels: right boxes follow a picture that is mirrored, shrunk or shifted."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgedet import boxes
from edgedet.backends.base import Candidates
from edgedet.detections import Detections
from edgedet.inference.nms import suppress
from edgedet.letterbox import PADDING_GREY
from edgedet.spec import ModelSpec

SURE_SCORE = 0.3
_WEAK_SCORE = 0.05
_MOST_BOXES = 10
_LEAST_IOU, _LEAST_MEAN_IOU = 0.5, 0.7
_LEAST_SHARE = 0.3  # a model's mistakes do not follow, however it is read
_SMALLEST_SHRUNK_PX = 24
# Each is a scale and a shift for x and for y, in input sizes. Nothing leaves the input, and the shrunk picture covers
# under half of it, so that a box around everything does not follow.
_MOVES = {
    "mirrored": ((-1, 1), (1, 0)),
    "shrunk": ((0.68, 0.68), (0.3, 0.04)),
    "shifted": ((0.85, 0.85), (0.01, 0.14)),
}
VIEWS = 1 + len(_MOVES)


@dataclass(frozen=True)
class Proof:
    boxes: int
    """Found with confidence in the pictures as they are."""
    followed: int
    """How many of them were found again wherever the moves took them."""
    share: float
    """The same as a share, in which each box counts by the square of its score."""
    mean_iou: float

    @property
    def holds(self) -> bool:
        return self.share >= _LEAST_SHARE

    def __str__(self) -> str:
        return f"{self.followed} of {self.boxes} boxes follow the picture when it is mirrored, shrunk and shifted"


def views(frame: np.ndarray) -> list[np.ndarray]:
    """A frame, which is a batch of one, and then the same after each move."""
    size_wh, moved = frame.shape[2:0:-1], []
    for scale, shift in _MOVES.values():
        # OpenCV counts from the centres of pixels, and boxes from their edges.
        matrix = np.c_[np.diag(scale), np.multiply(shift, size_wh) + (np.array(scale) - 1) / 2]
        moved.append(cv2.warpAffine(frame[0], matrix, size_wh, borderValue=(PADDING_GREY,) * 3)[None])
    return [frame, *moved]


def prove(candidates: Sequence[Candidates], spec: ModelSpec) -> Proof:
    """`candidates` are those of each picture's `views` in turn."""
    overlaps: dict[str, list[float]] = {move: [] for move in _MOVES}
    weights, is_small = [], []
    for first in range(0, len(candidates), VIEWS):
        still, *others = candidates[first : first + VIEWS]
        sure = _found(still, spec, SURE_SCORE)[:_MOST_BOXES]
        weights += (sure.scores**2).tolist()
        is_small += (boxes.sides(sure.xyxy).min(axis=1) < _SMALLEST_SHRUNK_PX).tolist()
        for (move, (scale, shift)), other in zip(_MOVES.items(), others, strict=True):
            found = _found(other, spec, _WEAK_SCORE)[: 2 * _MOST_BOXES].xyxy
            seen = found if len(found) else np.zeros((1, 4))
            overlaps[move] += boxes.iou(_moved(sure.xyxy, scale, shift, spec.input_wh), seen).max(axis=1).tolist()
    if not weights:
        return Proof(0, 0, 0, 0)
    # A small object may be too small to find once it is shrunk.
    overlaps["shrunk"] = np.where(is_small, overlaps["shifted"], overlaps["shrunk"]).tolist()
    table = np.array(list(overlaps.values()))
    follows = (table.min(axis=0) >= _LEAST_IOU) & (table.mean(axis=0) >= _LEAST_MEAN_IOU)
    share, mean_iou = (float(np.average(each, weights=weights)) for each in (follows, table.mean(axis=0)))
    return Proof(len(weights), int(follows.sum()), share, mean_iou)


def nonsense(candidates: Sequence[Candidates], spec: ModelSpec) -> str | None:
    """What is plainly wrong with these candidates, whatever the pictures show."""
    xyxy, scores, class_ids = map(np.concatenate, zip(*candidates, strict=True))
    faults = {
        "it gives NaN or infinite boxes": not np.isfinite(xyxy).all(),
        "its scores are not between 0 and 1": not ((scores >= -1e-5) & (scores <= 1 + 1e-3)).all(),
        f"it finds more classes than the {len(spec.classes)} named": class_ids.max() >= len(spec.classes),
    }
    return next((cause for cause, applies in faults.items() if applies), None)


def _found(candidates: Candidates, spec: ModelSpec, score: float) -> Detections:
    return suppress(candidates, spec, spec.input_wh, score, spec.nms_iou)


def _moved(xyxy: np.ndarray, scale: Sequence[float], shift: Sequence[float], size_wh: tuple[int, int]) -> np.ndarray:
    points = xyxy.reshape(-1, 2, 2) * scale + np.multiply(shift, size_wh)
    return np.sort(points, axis=1).reshape(-1, 4)
