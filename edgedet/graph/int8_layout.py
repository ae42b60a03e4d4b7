"""Which layers run in INT8, and which tensors must share a scale. Every dialect starts from this."""

from collections.abc import Collection
from dataclasses import dataclass

from onnx import GraphProto, NodeProto

from edgedet.graph import structure
from edgedet.graph.calibration import Ranges

ACTIVATIONS = ("Relu", "Clip")
_MOVE_VALUES = ("Concat", "MaxPool", "Resize")
_COMPUTE = ("Conv", "Add")


@dataclass(frozen=True)
class Layer:
    """A node together with the activation that fuses into it."""

    node: NodeProto
    activation: NodeProto | None
    inputs: tuple[str, ...]
    is_head: bool
    reads_pixels: bool
    """No convolution comes before it."""

    @property
    def output(self) -> str:
        return (self.activation or self.node).output[0]


def find_layers(graph: GraphProto) -> list[Layer]:
    """The layers of the body that have an INT8 form."""
    body, stored = structure.body(graph), {tensor.name for tensor in graph.initializer}
    readers, readers_in_body = structure.consumers(graph.node), structure.consumers(body)
    layers, features = [], set[str]()
    for node in body:
        reads_pixels = features.isdisjoint(node.input)
        if node.op_type == "Conv" or not reads_pixels:
            features.update(node.output)
        if node.op_type in (*_COMPUTE, *_MOVE_VALUES):
            following = readers[node.output[0]]
            fuses = node.op_type in _COMPUTE and len(following) == 1 and following[0].op_type in ACTIVATIONS
            inputs = tuple(name for name in node.input if name and name not in stored)
            layers.append(
                Layer(node, following[0] if fuses else None, inputs, not readers_in_body[node.output[0]], reads_pixels)
            )
    return layers


def tensors_of(layers: Collection[Layer]) -> list[str]:
    return list(dict.fromkeys(name for layer in layers for name in (*layer.inputs, layer.output)))


def share_ranges(layers: Collection[Layer], ranges: Ranges) -> Ranges:
    """Give both sides of each Concat, pool and resize one range, so that they only move bytes."""
    groups = {name: {name} for name in ranges}
    for layer in layers:
        if layer.node.op_type in _MOVE_VALUES:
            merged = set().union(*(groups[name] for name in (*layer.inputs, layer.output)))
            groups.update(dict.fromkeys(merged, merged))
    return {
        name: (min(ranges[each][0] for each in group), max(ranges[each][1] for each in group))
        for name, group in groups.items()
    }
