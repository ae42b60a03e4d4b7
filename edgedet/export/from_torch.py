"""A PyTorch network to a checked ONNX model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from edgedet.export.trace import trace_skeleton
from edgedet.graph.assembly import assemble
from edgedet.graph.onnx_file import OnnxModel
from edgedet.nets.network import Network
from edgedet.nets.weights import to_checkpoint
from edgedet.runtime.agreement import EXACT, Agreement, compare_detections, compare_heads, head_outputs
from edgedet.runtime.frame import read_frames
from edgedet.runtime.onnx_backend import OnnxBackend
from edgedet.runtime.torch_backend import TorchBackend


def convert(network: Network, source: str) -> OnnxModel:
    return OnnxModel(assemble(trace_skeleton(network), to_checkpoint(network)).proto, network.spec, source)


def compare_with_network(model: OnnxModel, network: Network, images: Sequence[Path]) -> Agreement:
    spec = network.spec
    if not spec.trained:
        return compare_heads(
            zip(_head_outputs(network, images), head_outputs(model, read_frames(images, spec)), strict=True)
        )
    expected, actual = TorchBackend(network), OnnxBackend(model)
    return compare_detections(
        ((expected.run(frame), actual.run(frame)) for frame in read_frames(images, spec)), spec, EXACT
    )


@torch.no_grad()
def _head_outputs(network: Network, images: Sequence[Path]) -> Iterator[list[np.ndarray]]:
    for frame in read_frames(images, network.spec):
        yield [output.numpy() for output in network(torch.from_numpy(frame).float().permute(0, 3, 1, 2))]
