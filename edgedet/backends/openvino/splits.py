"""Removes the copies that YOLO makes by splitting a tensor and joining it again, or the reverse."""

from itertools import pairwise

import numpy as np
from onnx import ModelProto, NodeProto

from edgedet.graph import structure
from edgedet.graph.structure import attribute, make_node


def remove_rejoined_splits(proto: ModelProto) -> ModelProto:
    """The Concat takes the whole map, and any half that another layer reads is sliced out."""
    readers, wholes, rejoined = structure.consumers(proto.graph.node), dict[str, NodeProto](), set[str]()
    for split in (node for node in proto.graph.node if node.op_type == "Split"):
        for join in readers[split.output[0]]:
            along_channels = attribute(split, "axis") == attribute(join, "axis") == 1
            if join.op_type == "Concat" and along_channels and join.input[: len(split.output)] == split.output[:]:
                inputs = [split.input[0], *join.input[len(split.output) :]]
                wholes[join.output[0]] = make_node("Concat", inputs, join.output[0], axis=1)
                rejoined.add(split.output[0])
    if not rejoined:
        return proto
    values, shapes, nodes = structure.constants(proto.graph), structure.shapes(proto), []
    for node in proto.graph.node:
        if node.output[0] not in rejoined:
            nodes.append(wholes.get(node.output[0], node))
            continue
        edges = np.cumsum([0, *(shapes[name][1] for name in node.output)], dtype=np.int64)
        for place, name in enumerate(node.output):
            limits = {
                f"{name}.first": edges[[place]],
                f"{name}.end": edges[[place + 1]],
                f"{name}.axis": np.ones(1, np.int64),
            }
            values |= limits
            nodes.append(make_node("Slice", [node.input[0], *limits], name))
    return structure.rebuilt(proto, nodes, values)


def remove_slices_of_joins(proto: ModelProto) -> ModelProto:
    """A Slice that lies within one input of a Concat reads that input, so the joined tensor need not be made."""
    values, shapes, nodes = structure.constants(proto.graph), structure.shapes(proto), []
    makers = {node.output[0]: node for node in proto.graph.node}
    for node in proto.graph.node:
        nodes.append(node)
        if node.op_type != "Slice" or len(node.input) != 4 or not all(name in values for name in node.input[1:]):
            continue
        join = makers.get(node.input[0], node)
        while join.op_type in ("Identity", "Reshape") and shapes[join.input[0]] == shapes[join.output[0]]:
            join = makers.get(join.input[0], node)
        first, end, axes = (values[name] for name in node.input[1:])
        if join.op_type != "Concat" or axes.tolist() != [attribute(join, "axis")] or min(*first, *end) < 0:
            continue
        edges = np.cumsum([0, *(shapes[name][axes[0]] for name in join.input)])
        for name, (start, stop) in zip(join.input, pairwise(edges), strict=True):
            if start <= first[0] < end[0] <= stop:
                limits = {f"{node.output[0]}.first": first - start, f"{node.output[0]}.end": end - start}
                values |= limits
                nodes[-1] = make_node("Slice", [name, *limits, node.input[3]], node.output[0])
    return structure.rebuilt(proto, nodes, values)
