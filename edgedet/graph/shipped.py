"""Shipped weights as an ONNX model. The wheel holds the checkpoint and a skeleton, so the weights are stored once."""

from pathlib import Path

import onnx

from edgedet.checkpoint import Checkpoint
from edgedet.graph.assembly import assemble
from edgedet.graph.onnx_file import OnnxModel


def skeleton_path(checkpoint: Path) -> Path:
    return checkpoint.with_suffix(".skeleton")


def load_shipped(checkpoint: Path) -> OnnxModel:
    model = assemble(onnx.load_model_from_string(skeleton_path(checkpoint).read_bytes()), Checkpoint.read(checkpoint))
    return OnnxModel(model.proto, model.spec, checkpoint.stem)
