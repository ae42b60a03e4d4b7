"""INT8 for TensorRT: symmetric Q/DQ on the inputs of layers only, which leaves it free to fuse what follows them."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import NodeProto

from edgedet.backends.base import Dialect
from edgedet.graph import fp16, structure
from edgedet.graph.int8_layers import Layer, Ranges, tensors_of
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel, opset_of
from edgedet.graph.structure import make_node

_TYPED_OPSET, _TYPED_IR_VERSION = 19, 9  # the first whose Q/DQ takes FP16
_SMALLEST_SCALE = 2.0**-22


def to_tensorrt_int8(model: OnnxModel, layers: Collection[Layer], ranges: Ranges) -> OnnxModel:
    """An FP32 graph at opset 13, as TensorRT 8 and 10 take it. Weights stay float behind their own Q/DQ."""
    proto = model.copy()
    values, nodes = structure.constants(proto.graph), list[NodeProto]()
    inputs_of = _inputs_to_quantise(layers, structure.consumers(proto.graph.node))
    done: set[str] = set()

    def through_int8(name: str, largest: np.ndarray | float, **attributes: int) -> str:
        if name not in done:
            done.add(name)
            # Exact in FP16 too, so that the typed graph rounds just as this one does.
            scale = np.maximum(np.asarray(largest) / 127, _SMALLEST_SCALE).astype(np.float16).astype(np.float32)
            parts = {f"{name}.scale": scale, f"{name}.zero": np.zeros(scale.shape, np.int8)}
            values.update(parts)
            nodes.append(make_node("QuantizeLinear", [name, *parts], f"{name}.int8", **attributes))
            nodes.append(make_node("DequantizeLinear", [f"{name}.int8", *parts], f"{name}.rounded", **attributes))
        return f"{name}.rounded"

    for node in proto.graph.node:
        chosen = inputs_of.get(node.output[0], ())
        node.input[:] = [
            through_int8(name, max(map(abs, ranges[name]))) if name in chosen else name for name in node.input
        ]
        if chosen and node.op_type == "Conv":
            node.input[1] = through_int8(node.input[1], np.abs(values[node.input[1]]).max(axis=(1, 2, 3)), axis=0)
        nodes.append(node)
    return model.with_proto(structure.rebuilt(proto, nodes, values), precision="int8")


# Signed INT8 would cost pixels their lowest bit, and three channels gain nothing from it.
DIALECT = Dialect("tensorrt", to_tensorrt_int8, lambda layer: not layer.is_head and not layer.reads_pixels, levels=127)


def with_fp16_between(quantised: OnnxModel) -> OnnxModel:
    """Put the layers that are not INT8 in FP16. A typed builder would otherwise run them in FP32."""
    proto = onnx.version_converter.convert_version(quantised.proto, max(_TYPED_OPSET, opset_of(quantised.proto)))
    proto.ir_version = max(_TYPED_IR_VERSION, proto.ir_version)
    return quantised.with_proto(fp16.to_fp16(quantised.with_proto(proto)).proto)


def float_forms(quantised: OnnxGraph) -> dict[str, tuple[str, str]]:
    """For each INT8 convolution, its bytes in the file and as many bytes that keep it in float, in hexadecimal.

    With these a board can edit the graph, though it has no ONNX library. TensorRT drops the unused Q/DQ nodes.
    """
    nodes, forms = quantised.proto.graph.node, {}
    quantised_from = {node.output[0]: node.input[0] for node in nodes if node.op_type == "QuantizeLinear"}
    exact = {node.output[0]: quantised_from.get(node.input[0]) for node in nodes if node.op_type == "DequantizeLinear"}
    for conv in (node for node in nodes if node.op_type == "Conv" and node.input[1] in exact):
        in_float = NodeProto.FromString(conv.SerializeToString())
        in_float.input[:] = [exact.get(name) or name for name in conv.input]
        while in_float.ByteSize() < conv.ByteSize():
            in_float.doc_string += " "
        if in_float.ByteSize() == conv.ByteSize():
            forms[conv.name] = conv.SerializeToString().hex(), in_float.SerializeToString().hex()
    return forms


def dynamic_ranges(layers: Collection[Layer], ranges: Ranges) -> dict[str, float]:
    """Each tensor's largest magnitude, for a DLA that takes no Q/DQ nodes."""
    largest = {name: max(map(abs, ranges[name])) for name in tensors_of(layers)}
    # What an activation is about to clip needs no more range than what comes out of it.
    return largest | {layer.node.output[0]: largest[layer.output] for layer in layers}


def _inputs_to_quantise(layers: Collection[Layer], readers: dict[str, list[NodeProto]]) -> dict[str, tuple[str, ...]]:
    """For each layer, named by its output, the inputs that get Q/DQ."""
    convs = [layer for layer in layers if layer.node.op_type == "Conv" and not layer.activation]
    grouped = [layer.output for layer in convs if structure.attribute(layer.node, "group", 1) > 1]
    bare_convs = {layer.output for layer in convs}.difference(grouped)
    chosen: dict[str, tuple[str, ...]] = {}
    wanted: set[str] = set()
    for layer in reversed(list(layers)):
        inputs = layer.inputs
        if layer.node.op_type == "Add":  # only the skip, so that the sum fuses into the other input's convolution
            fused = [name for name in inputs if name in bare_convs and len(readers[name]) == 1][-1:]
            inputs = tuple(name for name in inputs if name not in fused)
        elif layer.node.op_type != "Conv" and wanted.isdisjoint(layer.outputs):  # it only feeds float layers
            continue
        chosen[layer.node.output[0]] = inputs
        wanted.update(inputs)
    # TensorRT 8 would fuse a grouped convolution with the Add that reads it, and then find no kernel for the two.
    for name in grouped:
        for add in (node for node in readers[name] if node.op_type == "Add"):
            chosen[add.output[0]] = (*chosen.get(add.output[0], ()), name)
    return chosen
