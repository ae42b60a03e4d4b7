"""Draws straight on a video frame's planes. That saves two colour conversions, a fifth of the cost of saving."""

from typing import Any

import av
import cv2
import numpy as np

from edgedet.drawing import Canvas, Colour


class YuvCanvas(Canvas):
    """A copy of a YUV 4:2:0 frame with even sides. The decoder still needs the original."""

    def __init__(self, source: av.VideoFrame) -> None:
        self.frame = av.VideoFrame(source.width, source.height, "yuv420p")
        self._planes = _planes(self.frame)
        for plane, original in zip(self._planes, _planes(source), strict=True):
            plane[:] = original
        super().__init__(self._planes[0])

    def outline(self, points: np.ndarray, colour: Colour, thickness: int) -> None:
        levels = _to_planes(np.full((2, 2, 3), colour, np.uint8))
        for plane, level, step in zip(self._planes, levels, (1, 2, 2), strict=True):
            cv2.polylines(plane, [points.astype(np.int32) // step], True, [int(level[0, 0])], max(1, thickness // step))

    def paste(self, sprite: np.ndarray, x: int, y: int) -> None:
        left, top, right, bottom = self.place(sprite, x, y)
        parts = _to_planes(sprite[: (bottom - top) // 2 * 2, : (right - left) // 2 * 2])
        for plane, part, step in zip(self._planes, parts, (1, 2, 2), strict=True):
            plane[top // 2 * 2 // step :, left // 2 * 2 // step :][: len(part), : part.shape[1]] = part


def _planes(frame: av.VideoFrame) -> list[np.ndarray]:
    planes: tuple[Any, ...] = frame.planes
    return [np.frombuffer(each, np.uint8).reshape(each.height, -1)[:, : each.width] for each in planes]


def _to_planes(bgr: np.ndarray) -> list[np.ndarray]:
    (height, width), packed = bgr.shape[:2], cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    return [packed[:height], *packed[height:].reshape(2, height // 2, width // 2)]
