"""Pictures with their detections drawn on."""

import colorsys
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgedet.detections import Detections
from edgedet.files import write_whole

_GOLDEN_RATIO = 0.618034
_LONGEST_LABEL = 40


def draw(bgr: np.ndarray, found: Detections) -> np.ndarray:
    canvas, size = np.array(bgr, order="C"), max(11, round(max(bgr.shape) / 40))
    height, width = canvas.shape[:2]
    rows = zip(found.xyxy.round().astype(int).tolist(), found.scores, found.class_ids, found.labels, strict=True)
    for (left, top, right, bottom), score, class_id, label in reversed(list(rows)):  # the best last, and so on top
        colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, 0.65, 1))[::-1]
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, max(2, size // 8))
        tag = _tag(f"{' '.join(label.split())[:_LONGEST_LABEL]} {score:.2f}", colour, size)[:height, :width]
        x, y = max(0, min(left, width - tag.shape[1])), max(0, top - len(tag))
        canvas[y : y + len(tag), x : x + tag.shape[1]] = tag
    return canvas


@lru_cache(maxsize=512)
def _tag(text: str, colour: tuple[int, ...], size: int) -> np.ndarray:
    """Setting text takes longer than all the rest of a frame's drawing."""
    font, margin = ImageFont.load_default(size), max(2, size // 6)
    tag = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, size + 2 * margin), colour)
    ImageDraw.Draw(tag).text((margin, tag.height / 2), text, fill="black", font=font, anchor="lm")
    return np.asarray(tag)


def save_drawn(bgr: np.ndarray, found: Detections, path: Path) -> None:
    write_whole(path, cv2.imencode(path.suffix, draw(bgr, found), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes())
