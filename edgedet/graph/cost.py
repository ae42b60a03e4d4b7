"""Parameters and Multiply-Adds, counted on the deployed graph: convolutions only, with batch norm folded."""

import math

import onnx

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
    shapes = structure.shapes(proto)
    layers = []
    for node in proto.graph.node:
        if node.op_type == "Conv":
            weight, output, groups = (
                shapes[node.input[1]],
                shapes[node.output[0]],
                structure.attribute(node, "group", 1),
            )
            layers.append(
                LayerCost(
                    name=node.name,
                    kernel=weight[2:],
                    stride=structure.attribute(node, "strides", (1, 1)),
                    groups=groups,
                    inputs=weight[1] * groups,
                    output_chw=output[1:],
                    parameters=sum(math.prod(shapes[name]) for name in node.input[1:]),
                    macs=math.prod(weight) * math.prod(output[2:]),
                )
            )
    return Cost(
        parameters=sum(layer.parameters for layer in layers),
        macs=sum(layer.macs for layer in layers),
        layers=tuple(layers),
    )
