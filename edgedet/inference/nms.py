"""Non-maximum suppression."""

import math
from functools import lru_cache

import cv2
import numpy as np

from edgedet.backends.base import Candidates
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.letterbox import placement
from edgedet.spec import ModelSpec


def suppress(
    candidates: Candidates, spec: ModelSpec, image_wh: tuple[int, int], score: float, iou: float
) -> Detections:
    """Run NMS within each class, and map the boxes back to the source image."""
    if not math.isfinite(candidates.scores.sum() + candidates.xyxy.sum()):
        raise EdgedetError("The model gave NaN or infinite outputs: its weights are damaged, or it overflows.")
    # With so few boxes, NumPy's cost is per call. So drop the weak ones first, and make few calls.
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
    left, top, *placed_wh = placement(rule, input_wh, image_wh)
    return np.tile(np.array([(left, top), np.divide(image_wh, placed_wh), image_wh], np.float32), 2)
