"""Shipped weights as an ONNX model. The wheel holds the checkpoint and a skeleton, so the weights are stored once."""

from dataclasses import replace
from pathlib import Path

import onnx

from edgedet.checkpoint import Checkpoint
from edgedet.graph.assembly import assemble
from edgedet.graph.onnx_file import OnnxModel


def skeleton_path(checkpoint: Path) -> Path:
    return checkpoint.with_suffix(".skeleton")


def load_shipped(checkpoint: Path) -> OnnxModel:
    skeleton = onnx.load_model_from_string(skeleton_path(checkpoint).read_bytes())
    return replace(assemble(skeleton, Checkpoint.read(checkpoint)), source=checkpoint.stem)
