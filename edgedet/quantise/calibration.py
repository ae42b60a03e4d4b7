"""What calibration decided, and the file in which shipped weights carry it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from edgedet.backends.base import Dialect, QuantisationPlan
from edgedet.checkpoint import read_tensors
from edgedet.graph.int8_layers import Layer, Ranges, find_layers, share_ranges
from edgedet.graph.onnx_file import OnnxModel
from edgedet.quantise.accuracy_check import Int8Check
from edgedet.quantise.weights import round_weights


@dataclass(frozen=True)
class Calibration:
    ranges: Ranges
    means: Mapping[str, np.ndarray]
    """Of each channel of each tensor."""
    in_float: tuple[str, ...] = ()
    """The outputs of the layers that INT8 would harm most."""
    crops: tuple[tuple[int, int], ...] = ()
    """See `ModelSpec.crops`."""

    def plan(self, model: OnnxModel, dialect: Dialect, layers: Sequence[Layer] | None = None) -> QuantisationPlan:
        """Quantise these layers, or by default all that the dialect takes and that are not kept in float."""
        layers = [each for each in layers or layers_for(model, dialect) if each.output not in self.in_float]
        rounded = round_weights(model, layers, self.means, dialect.largest_weight)
        ranges = share_ranges(layers, self.ranges)
        graph = dialect.lower(rounded, layers, ranges)
        return QuantisationPlan(rounded, layers, ranges, graph.with_proto(graph.proto, crops=self.crops))


def layers_for(model: OnnxModel, dialect: Dialect) -> list[Layer]:
    return [layer for layer in find_layers(model) if dialect.takes(layer)]


def calibration_file(by_dialect: Mapping[str, tuple[Calibration, Int8Check]], checkpoint_sha256: str) -> bytes:
    means = {name: mean for each, _ in by_dialect.values() for name, mean in each.means.items()}
    metadata = {
        dialect: json.dumps({"ranges": each.ranges, "in_float": each.in_float, "check": check.model_dump()})
        for dialect, (each, check) in by_dialect.items()
    }
    return safetensors.numpy.save(means, {**metadata, "checkpoint_sha256": checkpoint_sha256})


def read_calibration(path: Path, dialect: Dialect) -> tuple[Calibration, Int8Check] | None:
    """The calibration for this dialect, and how it scored when it was made. None if the file has none."""
    means, metadata = read_tensors(path)
    if dialect.name not in metadata:
        return None
    stored = json.loads(metadata[dialect.name])
    ranges = {name: (low, high) for name, (low, high) in stored["ranges"].items()}
    return Calibration(ranges, means, tuple(stored["in_float"])), Int8Check.parse(stored["check"], path)
