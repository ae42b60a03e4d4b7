"""Speeds up a graph's first nodes. Three channels fill no vector, so these nodes are slow on a CPU."""

import numpy as np
from onnx import ModelProto, NodeProto

from edgedet.graph import structure

_ROUNDING = ("QuantizeLinear", "DequantizeLinear")


def speed_up_first_layers(proto: ModelProto) -> ModelProto:
    copy = ModelProto()
    copy.CopyFrom(proto)
    nodes, values = list(copy.graph.node), structure.constants(copy.graph)
    for pool in [node for node in nodes if node.op_type == "AveragePool"]:
        _merge_into_convolution(pool, nodes, values)
    merged = structure.rebuilt(copy, nodes, values)
    _feed_uint8(list(merged.graph.node), values)
    return structure.rebuilt(merged, merged.graph.node, values)


def _merge_into_convolution(pool: NodeProto, nodes: list[NodeProto], values: dict[str, np.ndarray]) -> None:
    """Averaging 2x2 pixels and then convolving is one convolution with each weight spread over those four."""
    readers, makers = structure.consumers(nodes), {node.output[0]: node for node in nodes}
    if makers.get(pool.input[0], pool).op_type not in ("Transpose", "DequantizeLinear"):
        return
    following = readers[pool.output[0]]
    while len(following) == 1 and following[0].op_type in _ROUNDING:
        following = readers[following[0].output[0]]
    geometry = [structure.attribute(pool, name) or [] for name in ("kernel_shape", "strides", "pads", "ceil_mode")]
    if (
        [node.op_type for node in following] != ["Conv"]
        or geometry[:2] != [[2, 2]] * 2
        or any(map(np.any, geometry[2:]))
    ):
        return
    (conv,) = following
    weight, *scale = makers[conv.input[1]].input[:2] if conv.input[1] in makers else conv.input[1:2]
    if values[weight].shape[1] != 3:
        return
    values[weight] = values[weight].repeat(2, axis=2).repeat(2, axis=3)
    quartered = scale[0] if scale else weight
    values[quartered] = values[quartered] / 4
    for each in conv.attribute:
        if each.name in ("kernel_shape", "strides", "pads"):
            each.ints[:] = [2 * side for side in each.ints]
    conv.input[0] = pool.input[0]


def _feed_uint8(nodes: list[NodeProto], values: dict[str, np.ndarray]) -> None:
    """Pass the uint8 pixels straight to the first INT8 convolutions, without converting them to floats."""
    readers, makers = structure.consumers(nodes), {node.output[0]: node for node in nodes}
    chain = [node for node in nodes if node.op_type == "Cast" and node.input[0] not in makers][:1]
    while chain and len(chain) < 4 and len(following := readers[chain[-1].output[0]]) == 1:
        chain.append(following[0])
    if [node.op_type for node in chain] != ["Cast", "Transpose", *_ROUNDING]:
        return
    cast, transpose, _, dequantise = chain
    convs, (scale, zero) = readers[dequantise.output[0]], dequantise.input[1:]
    if (values[scale], values[zero]) != (1, 0) or not all(c.op_type == "Conv" and c.input[1] in makers for c in convs):
        return
    # OpenVINO runs these convolutions on integers only if the scale is not 1 and comes before the transpose.
    cast.CopyFrom(structure.make_node("DequantizeLinear", [cast.input[0], scale, zero], cast.output[0]))
    for conv in convs:
        conv.input[0] = transpose.output[0]
    values[scale] = values[scale] / np.float32(2)
    for weight_scale in (makers[conv.input[1]].input[1] for conv in convs):
        values[weight_scale] = values[weight_scale] * 2
