"""Changes to a float graph's weights that cost nothing to run, and make it lose less in INT8."""

from collections.abc import Collection

import numpy as np
from onnx import NodeProto

from edgedet.graph import structure
from edgedet.graph.calibration import Channels
from edgedet.graph.int8_layout import ACTIVATIONS, Layer
from edgedet.graph.onnx_file import OnnxModel

_PER_CHANNEL = (*ACTIVATIONS, "Add", "MaxPool", "Resize")
_LARGEST_GAIN = 8
_BALANCE = 0.5
"""How far towards the loudest channel the others are raised. The rest is headroom, and spares later weights."""


def equalise(model: OnnxModel, channels: dict[str, Channels]) -> tuple[OnnxModel, dict[str, Channels]]:
    """A tensor has one scale, so its quiet channels get few levels. Raise them, and lower their readers' weights."""
    graph, channels = model.proto.graph, dict(channels)
    values, readers = structure.constants(graph), structure.consumers(graph.node)
    makers = {node.output[0]: node for node in graph.node}
    for group in _channel_groups(structure.body(graph), values):
        writers = [makers[name] for name in group if name in makers and makers[name].op_type not in _PER_CHANNEL]
        users = [
            node for name in group for node in readers[name] if node.output[0] not in group or node.op_type == "Conv"
        ]
        measured = [name for name in group if name in channels]
        if not (measured and writers and users and all(node.op_type == "Conv" for node in writers + users)):
            continue
        loudness = np.max([np.maximum(channels[name].high, -channels[name].low) for name in measured], axis=0)
        gains = (
            ((_ceiling(group, makers, values, loudness.max()) / np.maximum(loudness, 1e-12)) ** _BALANCE)
            .clip(1, _LARGEST_GAIN)
            .astype(np.float32)
        )
        for conv in writers:
            values[conv.input[1]] = values[conv.input[1]] * gains[:, None, None, None]
            values[conv.input[2]] = values[conv.input[2]] * gains
        for conv in users:
            values[conv.input[1]] = values[conv.input[1]] / _along_inputs(gains, conv, values)
        channels.update({name: channels[name].scaled(gains) for name in measured})
    return OnnxModel(structure.rebuilt(model.proto, graph.node, values), model.spec, model.source), channels


def round_weights(model: OnnxModel, layers: Collection[Layer], channels: dict[str, Channels]) -> OnnxModel:
    """Round these layers' weights as INT8 will, and take the mean error that this makes out of their biases."""
    values = structure.constants(model.proto.graph)
    for conv in (layer.node for layer in layers if layer.node.op_type == "Conv"):
        weight = values[conv.input[1]]
        step = np.maximum(np.abs(weight).max(axis=(1, 2, 3), keepdims=True) / 127, 1e-30)
        values[conv.input[1]] = rounded = np.round(weight / step) * step
        error = ((rounded - weight) * _along_inputs(channels[conv.input[0]].mean, conv, values)).sum(axis=(1, 2, 3))
        values[conv.input[2]] = (values[conv.input[2]] - error).astype(np.float32)
    return OnnxModel(structure.rebuilt(model.proto, model.proto.graph.node, values), model.spec, model.source)


def _channel_groups(body: list[NodeProto], values: dict[str, np.ndarray]) -> list[set[str]]:
    """Tensors whose channels must be scaled together."""
    groups = {name: {name} for node in body for name in (*node.input, *node.output) if name and name not in values}
    for node in body:
        if node.op_type in _PER_CHANNEL:
            merged = set().union(*(groups[name] for name in (*node.input, *node.output) if name in groups))
            groups.update(dict.fromkeys(merged, merged))
    return list({id(group): group for group in groups.values()}.values())


def _ceiling(group: set[str], makers: dict[str, NodeProto], values: dict[str, np.ndarray], loudest: float) -> float:
    """ReLU6 does not move with the gain, so a raised channel must stay under it."""
    return min([loudest, *(float(values[makers[name].input[2]]) for name in group if makers[name].op_type == "Clip")])


def _along_inputs(per_channel: np.ndarray, conv: NodeProto, values: dict[str, np.ndarray]) -> np.ndarray:
    """One value per input channel, laid out as the convolution's weights are."""
    groups = structure.attribute(conv, "group", 1)
    return per_channel.reshape(groups, -1).repeat(len(values[conv.input[1]]) // groups, axis=0)[..., None, None]
