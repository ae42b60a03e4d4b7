"""What shipped weights need beside them to be exported and checked without torch."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from edgedet import catalog
from edgedet.checkpoint import Checkpoint, read_tensors
from edgedet.files import write_together
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.shipped import skeleton_path
from edgedet.runtime.agreement import HALF, Agreement, compare_detections
from edgedet.runtime.frame import Candidates, read_frames
from edgedet.runtime.onnx_backend import OnnxBackend

# Resizing differs by a grey level between OpenCV builds, so a recording cannot be held to the exact tolerance.
RECORDING_TOLERANCE = HALF


def ship(checkpoint: Path, destination: Path) -> None:
    """Store a checkpoint in FP16, with its skeleton and what it finds in the sample photos."""
    from edgedet.export.trace import trace_skeleton
    from edgedet.nets.weights import from_checkpoint
    from edgedet.runtime.torch_backend import TorchBackend

    Checkpoint.read(checkpoint).write(destination, half=True)
    network = from_checkpoint(Checkpoint.read(destination))
    outputs = map(TorchBackend(network).run, read_frames(catalog.sample_photos(), network.spec))
    recording = dict(zip(Candidates._fields, map(np.stack, zip(*outputs, strict=True)), strict=True))
    write_together(
        {
            skeleton_path(destination): trace_skeleton(network).SerializeToString(),
            _recording_path(destination): safetensors.numpy.save(recording),
        }
    )


def compare_with_recording(model: OnnxModel, checkpoint: Path) -> Agreement:
    recording, _ = read_tensors(_recording_path(checkpoint))
    expected = map(Candidates, *(recording[field] for field in Candidates._fields))
    actual = map(OnnxBackend(model).run, read_frames(catalog.sample_photos(), model.spec))
    return compare_detections(zip(expected, actual, strict=True), model.spec, RECORDING_TOLERANCE)


def _recording_path(checkpoint: Path) -> Path:
    return checkpoint.with_suffix(".detections")
