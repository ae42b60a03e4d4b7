"""Running a graph with no resize or NMS, which is all that can be done with a foreign one that was not imported."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from edgedet.data.images import read_image
from edgedet.graph.onnx_file import INPUT
from edgedet.runtime.agreement import Agreement
from edgedet.runtime.backend import Backend, Tensors
from edgedet.runtime.frame import resize_all
from edgedet.spec import GraphInput, ModelSpec


def feed(spec: ModelSpec, bgr: np.ndarray) -> Tensors:
    """A full batch. In a foreign graph, what looks like an image gets it, from 0 to 1 if float; the rest get ones."""
    if not (inputs := spec.foreign_inputs):
        return {INPUT: resize_all([bgr] * spec.batch, spec)}
    return {
        each.name: np.ascontiguousarray(np.broadcast_to(_values(each, bgr), each.shape), each.dtype) for each in inputs
    }


def _values(tensor: GraphInput, bgr: np.ndarray) -> np.ndarray:
    rgb, sides = bgr[..., ::-1] / (255 if tensor.dtype.startswith("float") else 1), tensor.shape[1:]
    if len(sides) == 3 and sides[0] == 3:
        return cv2.resize(rgb, (sides[2], sides[1])).transpose(2, 0, 1)
    return cv2.resize(rgb, (sides[1], sides[0])) if len(sides) == 3 and sides[2] == 3 else np.ones(())


def compare_outputs(expected: Backend, actual: Backend, images: Iterable[Path]) -> Agreement:
    """Values are sorted first, since a graph may rank its rows, and rows that nearly tie may swap."""
    errors = []
    for inputs in (feed(expected.spec, read_image(path)) for path in images):
        wanted, got = expected.execute(inputs), actual.execute(inputs)
        errors.append(
            max((_error(each, got[name]) for name, each in wanted.items() if each.dtype.kind == "f"), default=0)
        )
    return Agreement(images=len(errors), head_error=max(errors))


def _error(expected: np.ndarray, actual: np.ndarray) -> float:
    first, second = (np.sort(each.astype(np.float64), axis=None) for each in (expected, actual))
    return float(np.nan_to_num(np.linalg.norm(second - first) / (np.linalg.norm(first) + 1e-12), nan=1e9, posinf=1e9))
