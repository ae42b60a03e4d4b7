"""The two steps outside the graph, resize and NMS. Every backend, and validation, goes through these."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from edgedet.data.images import read_image
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.spec import ModelSpec

DEFAULT_SCORE = 0.25
EVAL_SCORE = 0.01
_LETTERBOX_GREY = 114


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
        if spec.resize == "letterbox":
            left, top, width, height = _letterbox(spec.input_wh, (bgr.shape[1], bgr.shape[0]))
            row[:top] = row[top + height :] = row[:, :left] = row[:, left + width :] = _LETTERBOX_GREY
            cv2.resize(bgr, (width, height), row[top : top + height, left : left + width])
        elif spec.resize == "stretch-smooth":
            row[:] = np.asarray(Image.fromarray(bgr).resize(spec.input_wh, Image.Resampling.BILINEAR))
        else:
            cv2.resize(bgr, spec.input_wh, row)
    return pixels


def _letterbox(input_wh: tuple[int, int], image_wh: tuple[int, int]) -> tuple[int, int, int, int]:
    """Left, top, width and height of the image inside the input."""
    scale = min(input_wh[0] / image_wh[0], input_wh[1] / image_wh[1])
    width, height = (max(1, round(side * scale)) for side in image_wh)
    return (input_wh[0] - width) // 2, (input_wh[1] - height) // 2, width, height


def read_frames(images: Iterable[Path], spec: ModelSpec) -> Iterator[np.ndarray]:
    return (resize(read_image(path), spec) for path in images)


def suppress(
    candidates: Candidates, spec: ModelSpec, image_wh: tuple[int, int], score: float, iou: float
) -> Detections:
    """Per-class NMS, with the boxes mapped back to the source image."""
    if not math.isfinite(candidates.scores.sum() + candidates.xyxy.sum()):
        raise EdgedetError("The model gave NaN or infinite outputs: its weights are damaged, or it overflows.")
    # Few pass the threshold, and NumPy's cost is then per call: so cut first, and call little.
    count = np.count_nonzero(candidates.scores >= score)
    if not count:
        return Detections.empty(spec.classes)
    xyxy, scores, class_ids = (column[:count] for column in candidates)
    xywh = xyxy.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    # OpenCV parts the classes by shifting their boxes, which only works if no corner is negative.
    xywh[:, :2] -= xyxy.min()
    rows = np.asarray(cv2.dnn.NMSBoxesBatched(xywh, scores, class_ids, 0, iou), np.intp)  # type: ignore[arg-type]
    origin, gain, far_corner = _to_image(spec.resize, spec.input_wh, image_wh)
    in_image = np.minimum(np.maximum((xyxy[rows] - origin) * gain, 0), far_corner)
    visible = (in_image[:, 2:] > in_image[:, :2]).all(axis=1)
    rows = rows[visible]
    return Detections(in_image[visible], scores[rows], class_ids[rows], spec.classes)


@lru_cache(maxsize=64)
def _to_image(rule: str, input_wh: tuple[int, int], image_wh: tuple[int, int]) -> np.ndarray:
    """For a box's four numbers: where the image starts in the input, image pixels per input pixel, and its end."""
    left, top, *placed_wh = _letterbox(input_wh, image_wh) if rule == "letterbox" else (0, 0, *input_wh)
    return np.tile(np.array([(left, top), np.divide(image_wh, placed_wh), image_wh], np.float32), 2)
