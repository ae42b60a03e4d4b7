"""Cuts mistakes out of their images, enlarged so that a small object can be seen."""

import base64
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edgedet import boxes
from edgedet.data.dataset import Sample
from edgedet.data.images import read_image
from edgedet.metrics.diagnosis import Mistake

_SMALLEST_CROP_PX = 56
_MARGIN_PX, _MARGIN_SHARE = 24, 0.3
_MOST_NEIGHBOURS = 50


class Picture(NamedTuple):
    jpeg: str
    """In base64."""
    view: tuple[int, int, int, int]
    """The left, top, width and height that it covers, in pixels of the whole image."""


def varied(mistakes: Sequence[Mistake], most: int) -> list[Mistake]:
    """The first `most`, after moving back those whose image or class has been shown often already."""
    seen, ranked = Counter[object](), []
    for place, each in enumerate(mistakes):
        kind = (each.labelled, each.detected)
        repeats = max(seen[each.image_id], seen[kind] // 4)
        ranked.append((repeats, place))
        seen[kind] += not seen[each.image_id]
        seen[each.image_id] += 1
    return [mistakes[place] for place in sorted(place for _, place in sorted(ranked)[:most])]


def picture(sample: Sample, side: int, around: Sequence[float] | None = None) -> Picture:
    """The whole image, or a square around a box, with its longer side scaled to `side`."""
    bgr = read_image(sample.require_image())
    size = np.array(bgr.shape[1::-1])
    start, sides = np.zeros(2, int), size
    if around is not None:
        xyxy = np.asarray(around)
        longer = boxes.sides(xyxy).max()
        sides = np.minimum(round(max(_SMALLEST_CROP_PX, longer * (1 + _MARGIN_SHARE) + _MARGIN_PX)), size)
        start = ((xyxy[:2] + xyxy[2:] - sides) / 2).round().astype(int).clip(0, size - sides)
    (left, top), (width, height) = start.tolist(), sides.tolist()
    scale = min(1, side / max(width, height))  # the browser enlarges it
    shrunk = (max(1, round(width * scale)), max(1, round(height * scale)))
    pixels = cv2.resize(bgr[top : top + height, left : left + width], shrunk, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80 if scale < 1 else 92])[1]
    return Picture(base64.b64encode(jpeg.tobytes()).decode(), (left, top, width, height))


def nearest(xyxy: np.ndarray, around: Sequence[float]) -> np.ndarray:
    """The boxes that overlap this one, which tell a box that is badly placed from one that is invented."""
    overlaps = boxes.iou(np.array([around], float), xyxy)[0]
    order = np.argsort(-overlaps)[:_MOST_NEIGHBOURS]
    return xyxy[order[overlaps[order] > 0.1]]
