"""A checkpoint's detections on the sample photos. With them, shipped weights are checked without PyTorch."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from edgedet import catalog
from edgedet.backends.base import Candidates
from edgedet.backends.pytorch import TorchRunner
from edgedet.backends.registry import reference_runner
from edgedet.checkpoint import read_tensors
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.comparison import HALF, Agreement, compare_detections
from edgedet.inference.resize import read_frames

if TYPE_CHECKING:
    from edgedet.nets.network import Network

# Resizing differs by a grey level between OpenCV builds, so a recording cannot be held to the exact tolerance.
RECORDING_TOLERANCE = HALF


def recording_of(network: "Network") -> bytes:
    outputs = map(TorchRunner(network).run, read_frames(catalog.sample_photos(), network.spec))
    return safetensors.numpy.save(dict(zip(Candidates._fields, map(np.stack, zip(*outputs, strict=True)), strict=True)))


def compare_with_recording(model: OnnxModel, checkpoint: Path) -> Agreement:
    recording, _ = read_tensors(recording_path(checkpoint))
    expected = map(Candidates, *(recording[field] for field in Candidates._fields))
    actual = map(reference_runner(model).run, read_frames(catalog.sample_photos(), model.spec))
    return compare_detections(zip(expected, actual, strict=True), model.spec, RECORDING_TOLERANCE)


def recording_path(checkpoint: Path) -> Path:
    return checkpoint.with_suffix(".detections")
