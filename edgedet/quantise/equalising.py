"""Evens out the channels of activations, without changing what the network computes.

All channels of a tensor share one INT8 scale, so a few large ones leave the others a handful of levels. The
convolutions that write a channel can shrink it, and those that read it can undo that (Nagel et al., 2019).
"""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import NodeProto

from edgedet.backends.registry import reference_runner
from edgedet.graph import structure
from edgedet.graph.int8_layers import Layer, find_layers, tensors_of
from edgedet.graph.onnx_file import OnnxModel
from edgedet.quantise.weights import along_inputs
from edgedet.spec import INPUT

Gains = Mapping[str, np.ndarray]
"""For some tensors, what each channel is multiplied by."""

_KEEP_GAINS = ("Add", "Relu", "LeakyRelu", "MaxPool", "Resize")
_IMAGES = 16
_STRENGTH = 0.7  # at 1 the unevenness would only move into the readers' weights, which are rounded too
_LEAST_SHARE, _MOST_SHARE = 0.1, 64


def choose_gains(model: OnnxModel, frames: Sequence[np.ndarray]) -> Gains:
    """Gains that bring each channel's largest value closer to that of the usual channel."""
    layers = find_layers(model)
    streams, rounded = _streams(model, layers), set(tensors_of(layers))
    reach = _reach(model, [name for stream in streams for name in stream if name in rounded], frames[:_IMAGES])
    gains: dict[str, np.ndarray] = {}
    for stream in streams:
        if measured := [reach[name] for name in stream if name in reach]:
            shares = np.array([each / max(np.median(each), each.max() / _MOST_SHARE, 1e-9) for each in measured])
            excess = np.sqrt(np.mean(shares**2, axis=0)).clip(min=_LEAST_SHARE)
            gains.update(dict.fromkeys(stream, (excess**-_STRENGTH).astype(np.float32)))
    return gains


def equalised(model: OnnxModel, gains: Gains) -> OnnxModel:
    """The model with these gains folded into its convolutions."""
    if not gains:
        return model
    proto, values = model.copy(), structure.constants(model.proto.graph)
    for conv in (node for node in proto.graph.node if node.op_type == "Conv"):
        if conv.input[0] not in gains and conv.output[0] not in gains:
            continue
        weight, bias = values[conv.input[1]], values[conv.input[2]]
        if conv.input[0] in gains:
            weight = weight / along_inputs(gains[conv.input[0]], conv, values)
        if (gain := gains.get(conv.output[0])) is not None:
            weight, bias = weight * gain[:, None, None, None], bias * gain
        # Under new names, since convolutions can share their weights.
        conv.input[1:] = [f"{conv.output[0]}.weight", f"{conv.output[0]}.bias"]
        values.update(zip(conv.input[1:], (weight, bias), strict=True))
    return model.with_proto(structure.rebuilt(proto, proto.graph.node, values))


def _streams(model: OnnxModel, layers: Sequence[Layer]) -> list[list[str]]:
    """The groups of tensors that must share their gains, less those where anything but a convolution would see them."""
    graph = model.proto.graph
    convs = {layer.node.output[0] for layer in layers if layer.node.op_type == "Conv"}
    groups, fixed = {name: {name} for name in convs}, {each.name for each in graph.output}
    for node in graph.node:
        if node.op_type in _KEEP_GAINS and all(name in groups for name in _data(node)):
            merged = set(node.output).union(*(groups[name] for name in _data(node)))
            groups.update(dict.fromkeys(merged, merged))
        elif node.output[0] not in convs:
            fixed.update(node.input)
    shapes = structure.shapes(model.proto)
    return [
        sorted(group)
        for name, group in groups.items()
        if name == min(group) and fixed.isdisjoint(group) and len({shapes[each][1] for each in group}) == 1
    ]


def _data(node: NodeProto) -> Sequence[str]:
    return node.input if node.op_type == "Add" else node.input[:1]


def _reach(model: OnnxModel, tensors: Sequence[str], frames: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The largest magnitude in each channel of each tensor."""
    if not tensors:
        return {}
    runner = reference_runner(model.with_proto(structure.with_outputs(model.proto, tensors)))
    reach = dict.fromkeys(tensors, np.zeros(1, np.float32))
    for frame in frames:
        outputs = runner.execute({INPUT: frame})
        reach = {name: np.maximum(most, np.abs(outputs[name]).max(axis=(0, 2, 3))) for name, most in reach.items()}
    return reach
