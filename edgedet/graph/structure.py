"""Reading and editing a graph by its structure, never by its nodes' names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, numpy_helper

PRODUCTS = ("MatMul", "Gemm")


def ancestors(graph: GraphProto, tensors: Iterable[str]) -> list[NodeProto]:
    """The nodes that these tensors depend on, in running order."""
    needed, found = set(tensors), []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            found.append(node)
    return found[::-1]


def consumers(nodes: Iterable[NodeProto]) -> dict[str, list[NodeProto]]:
    readers = defaultdict(list)
    for node in nodes:
        for name in node.input:
            readers[name].append(node)
    return readers


def constants(graph: GraphProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def constant(graph: GraphProto, name: str) -> np.ndarray:
    return next(numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.name == name)


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((onnx.helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def make_node(op_type: str, inputs: Sequence[str], output: str, **attributes: Any) -> NodeProto:
    return onnx.helper.make_node(op_type, inputs, [output], name=output, **attributes)


def rebuilt(proto: ModelProto, nodes: Iterable[NodeProto], values: dict[str, np.ndarray]) -> ModelProto:
    """A model with `proto`'s inputs and outputs and these nodes and constants, less whatever no output needs."""
    needed = ancestors(GraphProto(node=nodes), [output.name for output in proto.graph.output])
    read = dict.fromkeys(name for node in needed for name in node.input)
    inputs = [tensor for tensor in proto.graph.input if tensor.name not in values]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(needed, "edgedet", inputs, list(proto.graph.output)),
        ir_version=proto.ir_version,
        opset_imports=proto.opset_import,
        producer_name="edgedet",
    )
    graph = model.graph  # the weights go in last, since each step above copies all that it is given
    graph.initializer.extend(numpy_helper.from_array(np.asarray(values[name]), name) for name in read if name in values)
    taken = set[str]()
    for count, node in enumerate(graph.node):  # a new node is named after its output, which an old one may be too
        if node.name and node.name in taken:
            node.name = f"{node.name}.{count}"
        taken.add(node.name)
    return model


def with_outputs(proto: ModelProto, names: Sequence[str]) -> ModelProto:
    """The part of a model that computes these FP32 tensors."""
    outputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]
    frame = ModelProto(
        ir_version=proto.ir_version,
        opset_import=proto.opset_import,
        graph=GraphProto(input=proto.graph.input, output=outputs),
    )
    return rebuilt(frame, proto.graph.node, constants(proto.graph))


def floats(proto: ModelProto) -> set[str]:
    """The FP32 tensors that are computed or fed."""
    graph = onnx.shape_inference.infer_shapes(proto).graph
    tensors = (*graph.input, *graph.value_info, *graph.output)
    return {each.name for each in tensors if each.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}


def shapes(proto: ModelProto) -> dict[str, tuple[int, ...]]:
    graph = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
    known = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for tensor in (*graph.input, *graph.value_info, *graph.output):
        known[tensor.name] = tuple(dim.dim_value for dim in tensor.type.tensor_type.shape.dim)
    return known
