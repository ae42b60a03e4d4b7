"""YOLO's blocks split a map and later join both halves again. With channels last, each is a copy pixel by pixel."""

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
