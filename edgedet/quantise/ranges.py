"""Measures the ranges of activations on real images, and keeps only a summary of each tensor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from edgedet.backends.registry import reference_runner
from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.graph.int8_layers import Ranges
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.pipeline import map_ahead
from edgedet.spec import INPUT

# A value's bin is the top bits of its float. So bins are about 1% wide, and the range need not be known beforehand.
_DROPPED_BITS = 17
_BINS = 2 ** (32 - _DROPPED_BITS)
_BIN_CENTRES = (np.arange(_BINS, dtype=np.uint32) << _DROPPED_BITS | 1 << _DROPPED_BITS - 1).view(np.float32)
_VALUES_PER_IMAGE, _VALUES_IN_ALL = 30_000, 750_000
_PROBES = ("low", "high", "mean", "sample")
_IMAGES_AT_ONCE = 2  # much of the work on one image can use only one core
_TAIL = 1e-5


@dataclass(frozen=True)
class Activations:
    """What one tensor held."""

    extremes: tuple[float, float]
    """Always around zero."""
    channel_means: np.ndarray
    centres: np.ndarray
    """With `counts`, a histogram of a sample of its values, in rising order. Zero is left out: it is always exact."""
    counts: np.ndarray


def measure_activations(
    model: OnnxModel, tensors: Sequence[str], frames: Sequence[np.ndarray]
) -> dict[str, Activations]:
    """Run each image through the model once. Raises EdgedetError if a value is not finite."""
    runner = reference_runner(_with_probes(model, tensors, min(_VALUES_PER_IMAGE, _VALUES_IN_ALL // len(frames))))
    lows, highs = np.zeros(len(tensors)), np.full(len(tensors), 1e-6)
    totals, counts = [np.zeros(1)] * len(tensors), np.zeros((len(tensors), _BINS), np.int32)
    for outputs in map_ahead(runner.execute, ({INPUT: frame} for frame in frames), _IMAGES_AT_ONCE):
        low, high, means, samples = ([outputs[f"{name}.{probe}"] for name in tensors] for probe in _PROBES)
        lows, highs, totals = np.minimum(lows, low), np.maximum(highs, high), list(map(np.add, totals, means))
        for row, values in zip(counts, samples, strict=True):
            np.add.at(row, values.view(np.uint32).ravel() >> _DROPPED_BITS, np.int32(1))
    if not np.isfinite(np.concatenate([lows, highs, *totals])).all():
        raise EdgedetError(f"{model.source} gives NaN or infinite values, so it cannot be calibrated. Export it again.")
    counts[:, :: _BINS // 2] = 0  # zero has two signs
    measured = {}
    for name, least, most, total, row in zip(tensors, lows.tolist(), highs.tolist(), totals, counts, strict=True):
        used = row.nonzero()[0]
        used = used[_BIN_CENTRES[used].argsort()]
        centres = _BIN_CENTRES[used].astype(np.float64).clip(least, most)
        measured[name] = Activations((least, most), (total / len(frames)).astype(np.float32), centres, row[used])
    return measured


def candidate_ranges(measured: Mapping[str, Activations], levels: int) -> dict[str, Ranges]:
    """Each tensor's range by several rules."""
    return {
        "least squared error": {name: _least_error(each, levels) for name, each in measured.items()},
        "percentile": {name: _without_tails(each) for name, each in measured.items()},
        "extremes": {name: each.extremes for name, each in measured.items()},
    }


def _with_probes(model: OnnxModel, tensors: Sequence[str], sampled: int) -> OnnxModel:
    """The model with only summaries of `tensors` as its outputs, so that the activations never leave the graph."""
    proto, shapes, rng = model.copy(), structure.shapes(model.proto), np.random.default_rng(0)
    for name in tensors:
        size = int(np.prod(shapes[name]))
        places = np.sort(rng.integers(size, size=(1, min(size, sampled))))
        proto.graph.initializer.append(onnx.numpy_helper.from_array(places, f"{name}.places"))
        probes = [
            structure.make_node("ReduceMin", [name], f"{name}.low", keepdims=0),
            structure.make_node("ReduceMax", [name], f"{name}.high", keepdims=0),
            structure.make_node("ReduceMean", [name], f"{name}.mean", axes=[0, 2, 3], keepdims=0),
            structure.make_node("Flatten", [name], f"{name}.flat", axis=0),
            # Gather would give the same, in as much time as all the convolutions take.
            structure.make_node("GatherElements", [f"{name}.flat", f"{name}.places"], f"{name}.sample", axis=1),
        ]
        proto.graph.node.extend(probes)
    outputs = [f"{name}.{probe}" for name in tensors for probe in _PROBES]
    return model.with_proto(structure.with_outputs(proto, outputs))


def _least_error(seen: Activations, levels: int) -> tuple[float, float]:
    """Trade the error of clipping the rare large values against that of rounding all the others."""
    (low, high), shares = seen.extremes, np.linspace(1, 0.2, 33)
    below = ((low * shares[:, None] - seen.centres).clip(min=0) ** 2 * seen.counts).sum(1)
    above = ((seen.centres - high * shares[:, None]).clip(min=0) ** 2 * seen.counts).sum(1)
    steps = (high * shares[None] - low * shares[:, None]) / levels
    error = below[:, None] + above[None] + seen.counts.sum() * steps**2 / 12
    low_share, high_share = np.unravel_index(error.argmin(), error.shape)
    return float(low * shares[low_share]), float(high * shares[high_share])


def _without_tails(seen: Activations) -> tuple[float, float]:
    if not seen.counts.any():
        return seen.extremes
    first, last = seen.centres[np.searchsorted(seen.counts.cumsum() / seen.counts.sum(), [_TAIL, 1 - _TAIL])]
    return min(float(first), 0), max(float(last), seen.extremes[1] / 100)
