"""Box maths. A box is x1, y1, x2, y2 in pixels from the image's top left corner; its width is x2 - x1."""

import numpy as np


def sides(xyxy: np.ndarray) -> np.ndarray:
    return xyxy[..., 2:] - xyxy[..., :2]


def areas(xyxy: np.ndarray) -> np.ndarray:
    return sides(xyxy).clip(min=0).prod(axis=-1)


def clip(xyxy: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    return xyxy.clip(0, np.array(size_wh * 2, xyxy.dtype))


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each of `first` shares with each of `second`."""
    top_left = np.maximum(first[:, None, :2], second[None, :, :2])
    bottom_right = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return (bottom_right - top_left).clip(min=0).prod(axis=-1)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second)[None] - shared, 1e-12)
