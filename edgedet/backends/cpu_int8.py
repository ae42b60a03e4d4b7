"""INT8 for a CPU: unsigned activations, with Q/DQ on both sides of a layer so that it runs as one integer kernel."""

from collections.abc import Collection
from functools import partial

import numpy as np
from onnx import ModelProto, NodeProto

from edgedet.backends.base import Dialect, LargestWeight
from edgedet.graph import structure
from edgedet.graph.int8_layers import ACTIVATIONS, Layer, Ranges, tensors_of
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.structure import make_node

_LARGEST_BIAS = 2**30
_LARGEST_SAFE_WEIGHT = 64  # two products with 255 then fit in 16 bits
_CHANNELS_IN_A_VECTOR = 8


def cpu_dialect(*, seven_bits: bool) -> Dialect:
    """With `seven_bits`, weights are kept small enough for an x86 CPU without VNNI to add them exactly."""
    largest_weight = _largest_safe_weight if seven_bits else lambda conv, weight: 127
    return Dialect(
        name="cpu-7-bit" if seven_bits else "cpu",
        lower=partial(_to_int8, largest_weight=largest_weight),
        takes=lambda layer: True,
        levels=255,
        largest_weight=largest_weight,
        for_cpu=True,
    )


def can_overflow(proto: ModelProto) -> bool:
    """Whether the graph has INT8 layers that an x86 CPU without VNNI could get wrong."""
    if not any("Quantize" in node.op_type for node in proto.graph.node):
        return False
    values, makers = structure.constants(proto.graph), {node.output[0]: node for node in proto.graph.node}
    quantised = [node for node in proto.graph.node if node.op_type == "Conv" and node.input[1] in makers]
    weights = [values.get(makers[conv.input[1]].input[0]) for conv in quantised]
    return not quantised or any(
        weight is None or np.abs(weight.astype(np.float32)).max() > _largest_safe_weight(conv, weight)
        for conv, weight in zip(quantised, weights, strict=True)
    )


def _largest_safe_weight(conv: NodeProto, weight: np.ndarray) -> int:
    # The kernels for depthwise convolutions widen to 32 bits before they add.
    is_depthwise = weight.shape[:2] == (structure.attribute(conv, "group", 1), 1)
    return 127 if is_depthwise and len(weight) % _CHANNELS_IN_A_VECTOR == 0 else _LARGEST_SAFE_WEIGHT


def _to_int8(model: OnnxModel, layers: Collection[Layer], ranges: Ranges, largest_weight: LargestWeight) -> OnnxModel:
    proto = model.copy()
    values = structure.constants(proto.graph)
    quantised = set(tensors_of(layers))
    convs = {layer.node.output[0] for layer in layers if layer.node.op_type == "Conv"}
    for name in quantised:
        values[f"{name}.scale"], values[f"{name}.zero"] = _unsigned_scale(*ranges[name])
    # Quantising to a range that starts at 0 and ends within the activation's own already clips.
    implied = {layer.output for layer in layers if _clips_anyway(layer, values)}
    nodes: list[NodeProto] = []
    for node in proto.graph.node:
        if node.output[0] in convs:
            nodes += _integer_weights(node, values, largest_weight(node, values[node.input[1]]))
        rounded = [name for name in node.output if name in quantised]
        if node.output[0] in implied:
            exact = [node.input[0]]
        else:
            exact = [f"{name}.exact" for name in rounded]
            node.output[:] = [f"{name}.exact" if name in quantised else name for name in node.output]
            nodes.append(node)
        for source, name in zip(exact, rounded, strict=True):
            scale = [f"{name}.scale", f"{name}.zero"]
            nodes.append(make_node("QuantizeLinear", [source, *scale], f"{name}.uint8"))
            nodes.append(make_node("DequantizeLinear", [f"{name}.uint8", *scale], name))
    return model.with_proto(structure.rebuilt(proto, nodes, values), precision="int8")


def _unsigned_scale(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    scale = (high - low) / 255
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


def _clips_anyway(layer: Layer, values: dict[str, np.ndarray]) -> bool:
    if not layer.activation or layer.activation.op_type not in ACTIVATIONS:
        return False
    limits = [float(values[name]) for name in layer.activation.input[1:] if name] or [0, np.inf]
    top = float(values[f"{layer.output}.scale"]) * 255
    return len(limits) == 2 and limits[0] == values[f"{layer.output}.zero"] == 0 and top <= limits[1] * 1.0001


def _integer_weights(conv: NodeProto, values: dict[str, np.ndarray], largest: int) -> list[NodeProto]:
    weight, bias, input_scale = values[conv.input[1]], values[conv.input[2]], values[f"{conv.input[0]}.scale"]
    # A dead channel has tiny weights and an ordinary bias, which would overflow int32 at the weights' own scale.
    floor = np.abs(bias) / input_scale / _LARGEST_BIAS + 1e-12
    scale = np.maximum(np.abs(weight).max(axis=(1, 2, 3)) / largest, floor).astype(np.float32)
    integers = (
        (np.round(weight / scale[:, None, None, None]).astype(np.int8), scale),
        (np.round(bias / (scale * input_scale)).astype(np.int32), scale * input_scale),
    )
    nodes = []
    for place, (stored, step) in enumerate(integers, 1):
        name = conv.input[place] = f"{conv.input[place]}.for.{conv.output[0]}"
        parts = {f"{name}.int": stored, f"{name}.scale": step, f"{name}.zero": np.zeros(len(step), stored.dtype)}
        values.update(parts)
        nodes.append(make_node("DequantizeLinear", list(parts), name, axis=0))
    return nodes
