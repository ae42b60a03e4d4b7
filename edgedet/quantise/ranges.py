"""Measures the ranges of activations on real images. Memory does not grow with the number of images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from edgedet.backends.registry import reference_runner
from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.graph.int8_layers import Ranges
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.resize import read_frames
from edgedet.spec import INPUT

_BINS = 2048
_VALUES_PER_IMAGE, _VALUES_IN_ALL = 30_000, 1_500_000
_REDUCTIONS = ("ReduceMin", "ReduceMax", "ReduceMean")
_TAIL = 1e-5


@dataclass(frozen=True)
class Channels:
    """One value for each channel of a tensor."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray

    @property
    def extremes(self) -> tuple[float, float]:
        """Of the whole tensor, and always around zero."""
        return min(float(self.low.min()), 0), max(float(self.high.max()), 1e-6)


def measure_channels(model: OnnxModel, tensors: Sequence[str], frames: Iterable[np.ndarray]) -> dict[str, Channels]:
    nodes = [
        structure.make_node(op, [name], f"{name}.{op}", axes=[0, 2, 3], keepdims=0)
        for op in _REDUCTIONS
        for name in tensors
    ]
    low = high = total = count = 0
    for count, outputs in enumerate(_run(model, nodes, {}, frames), 1):  # noqa: B007
        ends = np.cumsum([len(each) for each in outputs[: len(tensors) - 1]])
        least, most, mean = np.concatenate(outputs).reshape(len(_REDUCTIONS), -1)
        low, high, total = np.minimum(low, least), np.maximum(high, most), total + mean
    if not np.isfinite([low, high, total]).all():
        raise EdgedetError(f"{model.source} gives NaN or infinite values, so it cannot be calibrated. Export it again.")
    columns = (np.split(column, ends) for column in (low, high, total / count))
    return dict(zip(tensors, map(Channels, *columns), strict=True))


def candidate_ranges(model: OnnxModel, extremes: Ranges, images: Sequence[Path], levels: int) -> dict[str, Ranges]:
    """Each tensor's range by several rules, from a histogram of a sample of its values."""
    shapes, rng = structure.shapes(model.proto), np.random.default_rng(0)
    nodes, places, per_image = [], {}, min(_VALUES_PER_IMAGE, _VALUES_IN_ALL // len(images))
    for name in extremes:
        size = int(np.prod(shapes[name]))
        places[f"{name}.places"] = np.sort(rng.integers(size, size=min(size, per_image)))
        nodes.append(structure.make_node("Flatten", [name], f"{name}.flat", axis=0))
        nodes.append(structure.make_node("Gather", [f"{name}.flat", f"{name}.places"], f"{name}.sample", axis=1))
    counts = {name: np.zeros(_BINS) for name in extremes}
    for samples in _run(model, nodes, places, read_frames(images, model.spec)):
        for (name, (low, high)), values in zip(extremes.items(), samples, strict=True):
            bins = ((values[values != 0] - low) * (_BINS / (high - low))).astype(np.intp)  # zero is always exact
            counts[name] += np.bincount(bins.clip(0, _BINS - 1), minlength=_BINS)
    return {
        "least squared error": {name: _least_error(counts[name], *extremes[name], levels) for name in extremes},
        "percentile": {name: _without_tails(counts[name], *extremes[name]) for name in extremes},
        "extremes": extremes,
    }


def _run(
    model: OnnxModel, probes: list[onnx.NodeProto], values: dict[str, np.ndarray], frames: Iterable[np.ndarray]
) -> Iterable[list[np.ndarray]]:
    """Add `probes` to the graph, and yield their outputs for each frame. The activations never leave the graph."""
    proto = model.copy()
    proto.graph.node.extend(probes)
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in values.items())
    read = structure.consumers(probes)
    outputs = [node.output[0] for node in probes if node.output[0] not in read]
    runner = reference_runner(model.with_proto(structure.with_outputs(proto, outputs)))
    return (list(runner.execute({INPUT: frame}).values()) for frame in frames)


def _centres(low: float, high: float) -> np.ndarray:
    return low + (np.arange(_BINS) + 0.5) * (high - low) / _BINS


def _least_error(counts: np.ndarray, low: float, high: float, levels: int) -> tuple[float, float]:
    """Trade the error of clipping the rare large values against that of rounding all the others."""
    centres, shares = _centres(low, high), np.linspace(1, 0.2, 33)
    below = ((low * shares[:, None] - centres).clip(min=0) ** 2 * counts).sum(1)
    above = ((centres - high * shares[:, None]).clip(min=0) ** 2 * counts).sum(1)
    steps = (high * shares[None] - low * shares[:, None]) / levels
    error = below[:, None] + above[None] + counts.sum() * steps**2 / 12
    low_share, high_share = np.unravel_index(error.argmin(), error.shape)
    return float(low * shares[low_share]), float(high * shares[high_share])


def _without_tails(counts: np.ndarray, low: float, high: float) -> tuple[float, float]:
    if not counts.any():
        return low, high
    first, last = _centres(low, high)[np.searchsorted(counts.cumsum() / counts.sum(), [_TAIL, 1 - _TAIL])]
    return min(float(first), 0) if low else 0, max(float(last), high / 100)
