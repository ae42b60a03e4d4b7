"""Frames with their boxes, lines, zones and counts drawn on."""

from typing import NamedTuple

import cv2
import numpy as np

from edgedet.drawing import draw_boxes, paste, text_size
from edgedet.lettering import tag
from edgedet.runtime.frames import FrameDetections

_LINE_COLOUR, _ZONE_COLOUR = (255, 255, 255), (255, 255, 120)


class Drawing(NamedTuple):
    """A frame, and its counts as they stood when it was served. It can be rendered later, on another thread."""

    found: FrameDetections
    crossings: list[tuple[np.ndarray, int, int]]
    zones: list[tuple[np.ndarray, int]]

    @classmethod
    def of(cls, found: FrameDetections) -> "Drawing":
        if not (counts := found.counts):
            return cls(found, [], [])
        crossings = [(line.points, line.forward.total(), line.back.total()) for line in counts.lines]
        return cls(found, crossings, [(zone.points, zone.inside.total()) for zone in counts.zones])

    def render(self) -> np.ndarray:
        found, canvas = self.found, self.found.picture.whole()
        size = text_size(canvas)
        for points, inside in self.zones:
            corners = points.round().astype(np.int32)
            cv2.polylines(canvas, [corners], True, _ZONE_COLOUR, size // 12 + 1)
            paste(canvas, tag(f"inside {inside}", _ZONE_COLOUR, size), *corners[0].tolist())
        for points, forward, back in self.crossings:
            start, end = points.round().astype(int).tolist()
            along, middle = points[1] - points[0], points.mean(0)
            ahead = middle + along[::-1] * (1, -1) * 2 * size / np.hypot(*along)  # the arrow shows which way is forward
            cv2.line(canvas, start, end, _LINE_COLOUR, size // 12 + 1)
            tail, tip = np.array([middle, ahead], int).tolist()
            cv2.arrowedLine(canvas, tail, tip, _LINE_COLOUR, size // 12 + 1, tipLength=0.3)
            paste(canvas, tag(f"forward {forward}, back {back}", _LINE_COLOUR, size), *start)
        return draw_boxes(
            canvas, found.xyxy, found.class_ids, found.labels, found.scores, found.track_ids, in_place=True
        )


def encoded(bgr: np.ndarray, suffix: str, quality: int = 92) -> bytes:
    return cv2.imencode(suffix, bgr, [] if suffix == ".png" else [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
