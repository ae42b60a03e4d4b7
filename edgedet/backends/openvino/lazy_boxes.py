"""Runs a pyramid level's box layers only if one of its cells passes the score threshold. No detection changes."""

from collections.abc import Collection

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edgedet.graph import structure
from edgedet.graph.structure import make_node

_MIN_SCORE = "lazy.min_score"


def with_lazy_boxes(proto: ModelProto) -> ModelProto:
    """Take a graph that gives boxes, best scores and classes, and give it the threshold as a second input.

    It comes back as it is unless its boxes have layers of their own, as those of Ultralytics' models do.
    """
    graph, shapes = proto.graph, structure.shapes(proto)
    _, best, classes = (each.name for each in graph.output)
    scoring = structure.ancestors(graph, [best, classes])
    # An INT8 layer must have its DequantizeLinear in the same branch.
    shared = {name for node in scoring if node.op_type != "DequantizeLinear" for name in node.output}
    if not (levels := _box_levels(graph, shared, shapes, shapes.get(best, ()))):
        return proto
    values, choices, first = structure.constants(graph), [], 0
    for level in levels:
        end = first + shapes[level][-1]
        limits = {f"{level}.first": first, f"{level}.end": end, f"{level}.axis": 1}
        values |= {name: np.array([value], np.int64) for name, value in limits.items()}
        zeros = numpy_helper.from_array(np.zeros(shapes[level], np.float32))
        layers = [node for node in structure.ancestors(graph, [level]) if node.output[0] not in shared]
        branches = {
            "then_branch": _branch("skip", [make_node("Constant", [], level, value=zeros)], level, shapes, values),
            "else_branch": _branch("run", layers, level, shapes, values),
        }
        choices += [
            make_node("Slice", [best, *limits], f"{level}.scores"),
            make_node("ReduceMax", [f"{level}.scores"], f"{level}.best", keepdims=0),
            make_node("Less", [f"{level}.best", _MIN_SCORE], f"{level}.is_empty"),
            make_node("If", [f"{level}.is_empty"], level, **branches),
        ]
        first = end
    placed = {*levels, *(node.output[0] for node in scoring)}
    decoding = [node for node in graph.node if node.output[0] not in placed]
    lazy = structure.rebuilt(proto, [*scoring, *choices, *decoding], values)
    lazy.graph.input.append(helper.make_tensor_value_info(_MIN_SCORE, TensorProto.FLOAT, []))
    return lazy


def _box_levels(
    graph: GraphProto, shared: Collection[str], shapes: dict[str, tuple[int, ...]], scores_shape: tuple[int, ...]
) -> list[str]:
    """Each level's raw boxes, as (1, value, cell), in the order of their cells. Empty if there are no such tensors."""
    makers = {node.output[0]: node.op_type for node in graph.node}
    for node in graph.node:
        joins_cells = node.op_type == "Concat" and structure.attribute(node, "axis") in (2, -1)
        if joins_cells and all(makers.get(name) == "Reshape" and name not in shared for name in node.input):
            shape = shapes.get(node.output[0], ())
            if len(shape) == 3 and shape[::2] == scores_shape:
                return list(node.input)
    return []


def _branch(
    kind: str, nodes: list[NodeProto], output: str, shapes: dict[str, tuple[int, ...]], values: dict[str, np.ndarray]
) -> GraphProto:
    """A branch of an If. It holds its own constants, and its names must differ from those around it."""
    branch = GraphProto(name=f"{output}.{kind}", node=nodes)
    constants = dict.fromkeys(name for node in nodes for name in node.input if name in values)
    own = {name: f"{branch.name}.{name}" for name in (*constants, *(name for node in nodes for name in node.output))}
    for node in branch.node:
        node.input[:] = [own.get(name, name) for name in node.input]
        node.output[:] = [own[name] for name in node.output]
    branch.initializer.extend(numpy_helper.from_array(values[name], own[name]) for name in constants)
    branch.output.append(helper.make_tensor_value_info(own[output], TensorProto.FLOAT, shapes[output]))
    return branch
