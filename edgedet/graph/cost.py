"""Parameters and Multiply-Adds, counted on the deployed graph: convolutions and matrix products, with norms folded."""

import math

import onnx

from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.spec import Record


class LayerCost(Record):
    name: str
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    groups: int
    inputs: int
    output_chw: tuple[int, ...]
    parameters: int
    macs: int


class Cost(Record):
    parameters: int
    macs: int
    """Per image."""
    layers: tuple[LayerCost, ...]


def count_cost(proto: onnx.ModelProto) -> Cost:
    shapes, stored = structure.shapes(proto), {tensor.name for tensor in proto.graph.initializer}
    for node in proto.graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear") and node.input[0] in stored:
            stored.add(node.output[0])
    layers = [
        _layer_cost(node, shapes, stored)
        for node in proto.graph.node
        if node.op_type in ("Conv", "ConvTranspose", *structure.PRODUCTS)
    ]
    return Cost(
        parameters=sum(layer.parameters for layer in layers),
        macs=sum(layer.macs for layer in layers),
        layers=tuple(layers),
    )


def _layer_cost(node: onnx.NodeProto, shapes: dict[str, tuple[int, ...]], stored: set[str]) -> LayerCost:
    source, weight, output = (shapes.get(name, ()) for name in (*node.input[:2], node.output[0]))
    if not all(each and all(each) for each in (source, weight, output)):
        raise EdgedetError(f"The size of the layer '{node.name}' depends on the image, so its cost cannot be counted.")
    kernel: tuple[int, ...]
    if node.op_type in structure.PRODUCTS:
        inputs = source[-2 if structure.attribute(node, "transA") else -1]
        kernel, macs = (1, 1), inputs * math.prod(output)
    else:
        inputs, kernel = source[1], weight[2:]
        macs = math.prod(weight) * math.prod((output if node.op_type == "Conv" else source)[2:])
    return LayerCost(
        name=node.name or node.op_type,
        kernel=kernel,
        stride=structure.attribute(node, "strides", (1, 1)),
        groups=structure.attribute(node, "group", 1),
        inputs=inputs,
        output_chw=output[1:],
        parameters=sum(math.prod(shapes[name]) for name in node.input[1:] if name in stored),
        macs=macs,
    )
