"""Brings images to a model's input size."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edgedet.backends.base import Tensors
from edgedet.data.images import read_reduced
from edgedet.letterbox import PADDING_GREY, placement
from edgedet.spec import INPUT, GraphInput, ModelSpec, Spec


def resize(bgr: np.ndarray, spec: ModelSpec) -> np.ndarray:
    """A batch of one, as the graph takes it."""
    return resize_all([bgr], spec)


def resize_all(
    images: Sequence[np.ndarray],
    spec: ModelSpec,
    sizes: Sequence[tuple[int, int]] | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """A batch, as the graph takes it. `sizes` gives the true widths and heights of images that were already shrunk."""
    pixels = np.empty((len(images), *spec.inputs[0].shape[1:]), np.uint8) if out is None else out[: len(images)]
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


def read_frames(images: Iterable[Path], spec: ModelSpec) -> Iterator[np.ndarray]:
    """Yield each image as a batch of one."""
    return (read_frame(path, spec)[0] for path in images)


def read_frame(path: Path, spec: ModelSpec) -> tuple[np.ndarray, tuple[int, int]]:
    """An image as a batch of one, and its true width and height."""
    bgr, size = read_reduced(path, lambda image_wh: placement(spec.resize, spec.input_wh, image_wh)[2:])
    return resize_all([bgr], spec, [size]), size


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
