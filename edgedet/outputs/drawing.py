"""Pictures with their detections drawn on."""

from pathlib import Path

import cv2
import numpy as np

from edgedet.detections import Detections
from edgedet.drawing import draw_boxes
from edgedet.files import write_whole


def draw(bgr: np.ndarray, found: Detections) -> np.ndarray:
    return draw_boxes(bgr, found.xyxy, found.class_ids, found.labels, found.scores)


def save_drawn(bgr: np.ndarray, found: Detections, path: Path) -> None:
    write_whole(path, cv2.imencode(path.suffix, draw(bgr, found), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes())
