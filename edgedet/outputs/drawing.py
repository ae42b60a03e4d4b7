"""Frames with their boxes, lines, zones and counts drawn on."""

from typing import NamedTuple

import cv2
import numpy as np

from edgedet.drawing import Canvas, draw_boxes_on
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
        canvas = Canvas(self.found.picture.whole())
        self.draw_on(canvas)
        return canvas.pixels

    def draw_on(self, canvas: Canvas) -> None:
        found, size, thickness = self.found, canvas.text_size, canvas.text_size // 12 + 1
        for points, inside in self.zones:
            canvas.outline(points, _ZONE_COLOUR, thickness)
            canvas.paste(tag(f"inside {inside}", _ZONE_COLOUR, size), *points[0].astype(int).tolist())
        for points, forward, back in self.crossings:
            along = (points[1] - points[0]) * size / np.hypot(*(points[1] - points[0]))
            arrow = points.mean(0) + np.array([along / 2, along[::-1] * (1, -1), -along / 2])  # it points forward
            canvas.outline(points, _LINE_COLOUR, thickness)
            canvas.outline(arrow, _LINE_COLOUR, thickness)
            canvas.paste(tag(f"forward {forward}, back {back}", _LINE_COLOUR, size), *points[0].astype(int).tolist())
        draw_boxes_on(canvas, found.xyxy, found.class_ids, found.labels, found.scores, found.track_ids)


def encoded(bgr: np.ndarray, suffix: str, quality: int = 92) -> bytes:
    return cv2.imencode(suffix, bgr, [] if suffix == ".png" else [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
