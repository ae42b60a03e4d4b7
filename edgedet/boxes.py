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
    width, height = (  # one side at a time, since NumPy is slow along an axis of two
        np.minimum(first[:, None, axis + 2], second[:, axis + 2]) - np.maximum(first[:, None, axis], second[:, axis])
        for axis in (0, 1)
    )
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second)[None] - shared, 1e-12)
