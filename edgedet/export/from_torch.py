"""A PyTorch network to a checked ONNX model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from edgedet.backends.pytorch import TorchRunner
from edgedet.backends.registry import reference_runner
from edgedet.export.trace import trace_skeleton
from edgedet.graph.assembly import assemble
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.comparison import EXACT, Agreement, compare_heads, compare_runners, head_outputs
from edgedet.inference.resize import read_frames
from edgedet.nets.network import Network
from edgedet.nets.weights import to_checkpoint


def convert(network: Network, source: str) -> OnnxModel:
    return replace(assemble(trace_skeleton(network), to_checkpoint(network)), source=source)


def compare_with_network(model: OnnxModel, network: Network, images: Sequence[Path]) -> Agreement:
    spec = network.spec
    if not spec.trained:
        return compare_heads(
            zip(_head_outputs(network, images), head_outputs(model, read_frames(images, spec)), strict=True)
        )
    return compare_runners(TorchRunner(network), reference_runner(model), images, EXACT)


@torch.no_grad()
def _head_outputs(network: Network, images: Sequence[Path]) -> Iterator[list[np.ndarray]]:
    for frame in read_frames(images, network.spec):
        yield [output.numpy() for output in network(torch.from_numpy(frame).float().permute(0, 3, 1, 2))]
