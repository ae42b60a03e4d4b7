"""The range of each activation on real images. Memory does not depend on how many there are."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.graph.onnx_file import INPUT, OnnxModel
from edgedet.graph.session import open_session

Ranges = dict[str, tuple[float, float]]

_BINS = 2048
_VALUES_PER_IMAGE = 100_003
_LEVELS = 255


def calibrate(model: OnnxModel, tensors: Sequence[str], frames: Callable[[], Iterable[np.ndarray]]) -> Ranges:
    """`frames` is called twice: once to find each tensor's extremes, and once to see how its values spread."""
    session = open_session(structure.with_outputs(model.proto, tensors).SerializeToString(), model.source)
    low, high = np.zeros(len(tensors)), np.full(len(tensors), 1e-6)
    for frame in frames():
        activations = session.run(None, {INPUT: frame})
        low = np.minimum(low, [values.min() for values in activations])
        high = np.maximum(high, [values.max() for values in activations])
    if not np.isfinite(high - low).all():
        raise EdgedetError(f"{model.source} gives NaN or infinite values, so it cannot be calibrated. Export it again.")
    counts = np.zeros((len(tensors), _BINS))
    rng = np.random.default_rng(0)
    for frame in frames():
        draws = rng.integers(2**31, size=_VALUES_PER_IMAGE)
        for row, values in enumerate(session.run(None, {INPUT: frame})):
            flat = values.ravel()
            some = flat[draws % flat.size] if flat.size > len(draws) else flat
            bins = ((some[some != 0] - low[row]) * (_BINS / (high[row] - low[row]))).astype(np.intp)  # zero is exact
            counts[row] += np.bincount(bins.clip(0, _BINS - 1), minlength=_BINS)
    return {name: _least_error_range(counts[row], low[row], high[row]) for row, name in enumerate(tensors)}


def _least_error_range(counts: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """Trade the error of clipping the rare large values against that of rounding all the others."""
    centres = low + (np.arange(_BINS) + 0.5) * (high - low) / _BINS
    shares = np.linspace(1, 0.2, 33)
    below = ((low * shares[:, None] - centres).clip(min=0) ** 2 * counts).sum(1)
    above = ((centres - high * shares[:, None]).clip(min=0) ** 2 * counts).sum(1)
    steps = (high * shares[None] - low * shares[:, None]) / _LEVELS
    error = below[:, None] + above[None] + counts.sum() * steps**2 / 12
    low_share, high_share = np.unravel_index(error.argmin(), error.shape)
    return float(low * shares[low_share]), float(high * shares[high_share])
