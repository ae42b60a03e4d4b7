"""Which layers run in INT8, and which tensors must share a scale. Every dialect starts from this."""

from collections.abc import Collection
from dataclasses import dataclass

from onnx import NodeProto

from edgedet.graph import structure
from edgedet.graph.onnx_file import OnnxModel

Ranges = dict[str, tuple[float, float]]
"""The least and the largest value of each tensor."""

ACTIVATIONS = ("Relu", "Clip")
_MOVE_VALUES = ("Concat", "MaxPool", "Resize", "Split")
_COMPUTE = ("Conv", "Add")
_FUSING = (*([op] for op in (*ACTIVATIONS, "LeakyRelu")), ["Sigmoid", "Mul"], ["HardSigmoid", "Mul"])


@dataclass(frozen=True)
class Layer:
    """A node together with the activation that fuses into it."""

    node: NodeProto
    activation: NodeProto | None
    """Of one that takes two nodes, such as SiLU, the second."""
    inputs: tuple[str, ...]
    is_head: bool
    reads_pixels: bool
    """No convolution comes before it."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple((self.activation or self.node).output)

    @property
    def output(self) -> str:
        return self.outputs[0]


def find_layers(model: OnnxModel) -> list[Layer]:
    """The body's 2D convolutions, and the nodes between them that have an INT8 form."""
    graph = model.proto.graph
    body, ranks = model.body(), {tensor.name: len(tensor.dims) for tensor in graph.initializer}
    readers, readers_in_body = structure.consumers(graph.node), structure.consumers(body)
    layers, features, from_layers = [], set[str](), set[str]()
    for node in body:
        reads_pixels = features.isdisjoint(node.input)
        if node.op_type == "Conv" or not reads_pixels:
            features.update(node.output)
        inputs = tuple(node.input if node.op_type in ("Add", "Concat") else node.input[:1])
        if node.op_type == "Conv":
            qualifies = ranks.get(node.input[1]) == 4
        else:
            qualifies = node.op_type in (*_COMPUTE, *_MOVE_VALUES) and from_layers.issuperset(inputs)
        if qualifies:
            activation = _activation(node, readers) if node.op_type in _COMPUTE else None
            is_head = not any(readers_in_body[name] for name in node.output)
            layers.append(Layer(node, activation, inputs, is_head, reads_pixels))
            from_layers.update(layers[-1].outputs)
    return layers


def _activation(node: NodeProto, readers: dict[str, list[NodeProto]]) -> NodeProto | None:
    following = readers[node.output[0]]
    if [each.op_type for each in following] not in _FUSING:
        return None
    return following[-1] if len(following) == 1 or readers[following[0].output[0]] == following[1:] else None


def tensors_of(layers: Collection[Layer]) -> list[str]:
    """The tensors to quantise. A head's outputs are left out: as scores and box edges, 256 levels would show."""
    rounded = ((*layer.inputs, *(() if layer.is_head else layer.outputs)) for layer in layers)
    return list(dict.fromkeys(name for names in rounded for name in names))


def share_ranges(layers: Collection[Layer], ranges: Ranges) -> Ranges:
    """Give both sides of each Concat, split, pool and resize one range, so that they only move bytes."""
    groups = {name: {name} for name in ranges}
    for layer in layers:
        if layer.node.op_type in _MOVE_VALUES:
            merged = set().union(*(groups[name] for name in (*layer.inputs, *layer.outputs)))
            groups.update(dict.fromkeys(merged, merged))
    return {
        name: (min(ranges[each][0] for each in group), max(ranges[each][1] for each in group))
        for name, group in groups.items()
    }
