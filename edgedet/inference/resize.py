"""Brings images to a model's input size."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edgedet.backends.base import Tensors
from edgedet.data.images import read_reduced
from edgedet.spec import INPUT, GraphInput, ModelSpec, Spec

PADDING_GREY = 114


def resize(bgr: np.ndarray, spec: ModelSpec) -> np.ndarray:
    """A batch of one, as the graph takes it."""
    return resize_all([bgr], spec)


def resize_all(
    images: Sequence[np.ndarray], spec: ModelSpec, sizes: Sequence[tuple[int, int]] | None = None
) -> np.ndarray:
    """A batch, as the graph takes it. `sizes` gives the true widths and heights of images that were already shrunk."""
    pixels = np.empty((len(images), spec.input_wh[1], spec.input_wh[0], 3), np.uint8)
    for place, (bgr, row) in enumerate(zip(images, pixels, strict=True)):
        image_wh = sizes[place] if sizes else (bgr.shape[1], bgr.shape[0])
        left, top, width, height = placement(spec.resize, spec.input_wh, image_wh)
        if (width, height) != spec.input_wh:
            row[:top] = row[top + height :] = row[:, :left] = row[:, left + width :] = PADDING_GREY
        if spec.resize == "stretch-smooth":
            row[:] = np.asarray(Image.fromarray(bgr).resize(spec.input_wh, Image.Resampling.BILINEAR))
        else:
            cv2.resize(bgr, (width, height), row[top : top + height, left : left + width])
    return pixels


def placement(rule: str, input_wh: tuple[int, int], image_wh: tuple[int, int]) -> tuple[int, int, int, int]:
    """The left, top, width and height of an image inside the input."""
    if not rule.startswith("letterbox"):
        return 0, 0, *input_wh
    scale = min(input_wh[0] / image_wh[0], input_wh[1] / image_wh[1])
    width, height = (max(1, round(side * scale)) for side in image_wh)
    if rule == "letterbox-corner":
        return 0, 0, width, height
    return (input_wh[0] - width) // 2, (input_wh[1] - height) // 2, width, height


def read_frames(images: Iterable[Path], spec: ModelSpec) -> Iterator[np.ndarray]:
    """Yield each image as a batch of one."""
    for path in images:
        bgr, size = read_reduced(path, lambda image_wh: placement(spec.resize, spec.input_wh, image_wh)[2:])
        yield resize_all([bgr], spec, [size])


def graph_inputs(spec: Spec, bgr: np.ndarray) -> Tensors:
    """A full batch of this image, for any graph."""
    if isinstance(spec, ModelSpec):
        return {INPUT: resize_all([bgr] * spec.batch, spec)}
    return {
        each.name: np.ascontiguousarray(np.broadcast_to(_likely_values(each, bgr), each.shape), each.dtype)
        for each in spec.inputs
    }


def _likely_values(tensor: GraphInput, bgr: np.ndarray) -> np.ndarray:
    """For an input shaped like an image, the image in RGB, from 0 to 1 if it is float. For any other, ones."""
    rgb, sides = bgr[..., ::-1] / (255 if tensor.dtype.startswith("float") else 1), tensor.shape[1:]
    if len(sides) == 3 and sides[0] == 3:
        return cv2.resize(rgb, (sides[2], sides[1])).transpose(2, 0, 1)
    return cv2.resize(rgb, (sides[1], sides[0])) if len(sides) == 3 and sides[2] == 3 else np.ones(())
