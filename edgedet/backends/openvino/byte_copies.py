"""Removes needless rounding and zero points from an INT8 graph. No value changes."""

from typing import NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto

from edgedet.graph import structure
from edgedet.graph.structure import make_node


class _Bytes(NamedTuple):
    """The inputs of the DequantizeLinear that gives a tensor."""

    name: str
    scale: str
    zero: str


def copy_as_uint8(proto: ModelProto) -> ModelProto:
    """Make Concat, Split, MaxPool and Resize copy uint8 values, and make convolutions read them with no zero point."""
    copy = ModelProto()
    copy.CopyFrom(proto)
    values, makers = structure.constants(copy.graph), {node.output[0]: node for node in copy.graph.node}
    nodes, stored, replaced = list[NodeProto](), dict[str, _Bytes](), dict[str, str]()

    def grid(tensor: str) -> tuple[bytes, ...] | None:
        return tuple(values[name].tobytes() for name in stored[tensor][1:]) if tensor in stored else None

    for node in copy.graph.node:
        node.input[:] = [replaced.get(name, name) for name in node.input]
        sources = node.input if node.op_type == "Concat" else node.input[:1]
        before, after = [], []
        if node.op_type == "DequantizeLinear" and node.input[0] in makers:
            stored[node.output[0]], unrounded = _Bytes(*node.input), makers[node.input[0]].input[0]
            if grid(unrounded) == grid(node.output[0]):
                replaced[node.output[0]] = unrounded
        elif _copies(node) and sources[0] in stored and len(set(map(grid, sources))) == 1:
            first = stored[sources[0]]
            stored |= {name: first._replace(name=f"{name}.bytes") for name in node.output}
            after = [make_node("DequantizeLinear", stored[name], name) for name in node.output]
            node.input[: len(sources)] = [stored[name].name for name in sources]
            node.output[:] = [stored[name].name for name in node.output]
        elif node.op_type == "Conv" and sources[0] in stored and node.input[1] in makers:
            before = _without_zero_point(node, stored[sources[0]], makers, values)
        nodes += [*before, node, *after]
    return structure.rebuilt(copy, nodes, values)


def _copies(node: NodeProto) -> bool:
    if node.op_type == "Resize":
        return structure.attribute(node, "mode", b"nearest") == b"nearest"
    return node.op_type in ("Concat", "Split") or (node.op_type == "MaxPool" and len(node.output) == 1)


def _without_zero_point(
    conv: NodeProto, source: _Bytes, makers: dict[str, NodeProto], values: dict[str, np.ndarray]
) -> list[NodeProto]:
    """Pad with the zero point and fold it into the bias. Otherwise oneDNN corrects each border on every run."""
    zero, pads = values[source.zero], structure.attribute(conv, "pads", [0] * 4)
    if zero.dtype != np.uint8 or not zero or structure.attribute(conv, "auto_pad", b"").startswith(b"SAME"):
        return []
    weight, bias = (makers[name].input[0] for name in conv.input[1:])
    values[bias] = (values[bias] - int(zero) * values[weight].sum((1, 2, 3), np.int64)).astype(np.int32)
    amounts, padded, no_zero, read = (f"{conv.output[0]}.{part}" for part in ("pads", "padded", "no_zero", "read"))
    values[amounts], values[no_zero] = np.array([0, 0, *pads[:2], 0, 0, *pads[2:]], np.int64), np.zeros_like(zero)
    conv.input[0] = read
    if not any(pads):
        return [make_node("DequantizeLinear", [source.name, source.scale, no_zero], read)]
    next(each for each in conv.attribute if each.name == "pads").ints[:] = [0] * len(pads)
    return [
        make_node("Pad", [source.name, amounts, source.zero], padded),
        make_node("DequantizeLinear", [padded, source.scale, no_zero], read),
    ]
