"""The two steps outside the graph, resize and NMS. Every backend, and validation, goes through these."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edgedet import boxes
from edgedet.data.images import read_image
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.spec import ModelSpec

DEFAULT_SCORE = 0.25
EVAL_SCORE = 0.01


class Candidates(NamedTuple):
    """A graph's outputs for one image, best first, in input pixels."""

    xyxy: np.ndarray
    scores: np.ndarray
    class_ids: np.ndarray


def resize(bgr: np.ndarray, spec: ModelSpec) -> np.ndarray:
    """A batch of one, as the graph takes it."""
    return resize_all([bgr], spec)


def resize_all(images: Sequence[np.ndarray], spec: ModelSpec) -> np.ndarray:
    pixels = np.empty((len(images), spec.input_wh[1], spec.input_wh[0], 3), np.uint8)
    for bgr, row in zip(images, pixels, strict=True):
        cv2.resize(bgr, spec.input_wh, row, interpolation=cv2.INTER_LINEAR)
    return pixels


def read_frames(images: Iterable[Path], spec: ModelSpec) -> Iterator[np.ndarray]:
    return (resize(read_image(path), spec) for path in images)


def suppress(
    candidates: Candidates, spec: ModelSpec, image_wh: tuple[int, int], score: float, iou: float
) -> Detections:
    """Per-class NMS, with the boxes mapped back to the source image."""
    if not (np.isfinite(candidates.scores).all() and np.isfinite(candidates.xyxy).all()):
        raise EdgedetError("The model gave NaN or infinite outputs: its weights are damaged, or it overflows.")
    xyxy = boxes.clip(candidates.xyxy, spec.input_wh)
    sides = boxes.sides(xyxy)
    rows = np.flatnonzero((candidates.scores >= score) & (sides > 0).all(axis=1))
    if not len(rows):
        return Detections.empty(spec.classes)
    xywh = np.hstack([xyxy[rows, :2], sides[rows]])
    kept = cv2.dnn.NMSBoxesBatched(
        xywh.tolist(), candidates.scores[rows].tolist(), candidates.class_ids[rows].tolist(), 0, iou
    )
    rows = rows[np.asarray(kept, np.intp)]
    to_image = np.array(image_wh * 2, np.float32) / np.array(spec.input_wh * 2, np.float32)
    in_image = boxes.clip(xyxy[rows] * to_image, image_wh)
    return Detections(in_image, candidates.scores[rows], candidates.class_ids[rows], spec.classes)
