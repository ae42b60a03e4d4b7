"""INT8 for a CPU: unsigned activations, with Q/DQ on both sides of a layer so that it runs as one integer kernel."""

from collections.abc import Collection

import numpy as np
from onnx import NodeProto

from edgedet.graph import structure
from edgedet.graph.calibration import Ranges
from edgedet.graph.int8_layout import ACTIVATIONS, Layer, tensors_of
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.structure import make_node

_LARGEST_BIAS = 2**30


def to_cpu_int8(model: OnnxModel, layers: Collection[Layer], ranges: Ranges) -> OnnxModel:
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
            nodes += _integer_weights(node, values)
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
    return OnnxModel(structure.rebuilt(proto, nodes, values), model.spec.replace(precision="int8"), model.source)


def _unsigned_scale(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    scale = (high - low) / 255
    return np.array(scale, np.float32), np.array(round(-low / scale), np.uint8)


def _clips_anyway(layer: Layer, values: dict[str, np.ndarray]) -> bool:
    if not layer.activation or layer.activation.op_type not in ACTIVATIONS:
        return False
    limits = [float(values[name]) for name in layer.activation.input[1:] if name] or [0, np.inf]
    top = float(values[f"{layer.output}.scale"]) * 255
    return len(limits) == 2 and limits[0] == values[f"{layer.output}.zero"] == 0 and top <= limits[1] * 1.0001


def _integer_weights(conv: NodeProto, values: dict[str, np.ndarray]) -> list[NodeProto]:
    weight, bias, input_scale = values[conv.input[1]], values[conv.input[2]], values[f"{conv.input[0]}.scale"]
    # A dead channel has tiny weights and an ordinary bias, which would overflow int32 at the weights' own scale.
    floor = np.abs(bias) / input_scale / _LARGEST_BIAS + 1e-12
    scale = np.maximum(np.abs(weight).max(axis=(1, 2, 3)) / 127, floor).astype(np.float32)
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
