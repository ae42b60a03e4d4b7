"""What calibration decided, and the file in which shipped weights carry it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

from edgedet.backends.base import Dialect, QuantisationPlan
from edgedet.checkpoint import read_tensors
from edgedet.graph.int8_layers import Layer, Ranges, find_layers, share_ranges
from edgedet.graph.onnx_file import OnnxModel
from edgedet.quantise.accuracy_check import Int8Check
from edgedet.quantise.equalising import Gains, equalised
from edgedet.quantise.weights import round_weights

_GAIN = "gain:"


@dataclass(frozen=True)
class Calibration:
    ranges: Ranges
    means: Mapping[str, np.ndarray]
    """Of each channel of each tensor."""
    in_float: tuple[str, ...] = ()
    """The outputs of the layers that INT8 would harm most."""
    crops: tuple[tuple[int, int], ...] = ()
    """See `ModelSpec.crops`."""
    gains: Gains = field(default_factory=dict)
    """The ranges and means are those of the model with these gains."""

    def plan(self, model: OnnxModel, dialect: Dialect, only: str | None = None) -> QuantisationPlan:
        """Quantise the layers that the dialect takes and that are not kept in float, or `only` the one named."""
        model = equalised(model, self.gains)
        layers = [each for each in layers_for(model, dialect) if each.output not in self.in_float]
        layers = [each for each in layers if only in (None, each.output)]
        rounded = round_weights(model, layers, self.means, dialect.largest_weight)
        ranges = share_ranges(layers, self.ranges)
        graph = dialect.lower(rounded, layers, ranges)
        return QuantisationPlan(rounded, layers, ranges, graph.with_proto(graph.proto, crops=self.crops))


def layers_for(model: OnnxModel, dialect: Dialect) -> list[Layer]:
    return [layer for layer in find_layers(model) if dialect.takes(layer)]


def calibration_file(by_dialect: Mapping[str, tuple[Calibration, Int8Check]], checkpoint_sha256: str) -> bytes:
    means = {name: mean for each, _ in by_dialect.values() for name, mean in each.means.items()}
    gains = {_GAIN + name: gain for each, _ in by_dialect.values() for name, gain in each.gains.items()}
    metadata = {
        dialect: json.dumps({"ranges": each.ranges, "in_float": each.in_float, "check": check.model_dump()})
        for dialect, (each, check) in by_dialect.items()
    }
    return safetensors.numpy.save(means | gains, {**metadata, "checkpoint_sha256": checkpoint_sha256})


def read_calibration(path: Path, dialect: Dialect) -> tuple[Calibration, Int8Check] | None:
    """The calibration for this dialect, and how it scored when it was made. None if the file has none."""
    tensors, metadata = read_tensors(path)
    if dialect.name not in metadata:
        return None
    stored = json.loads(metadata[dialect.name])
    ranges = {name: (low, high) for name, (low, high) in stored["ranges"].items()}
    means = {name: each for name, each in tensors.items() if not name.startswith(_GAIN)}
    gains = {name.removeprefix(_GAIN): each for name, each in tensors.items() if name not in means}
    return Calibration(ranges, means, tuple(stored["in_float"]), gains=gains), Int8Check.parse(stored["check"], path)
