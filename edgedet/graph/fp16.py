"""Half precision for the body of a graph. Decoding stays FP32: above 1024, FP16 holds no fraction of a pixel."""

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

from edgedet.errors import CheckFailedError
from edgedet.graph import structure
from edgedet.graph.onnx_file import GraphT, OnnxGraph
from edgedet.graph.structure import make_node


def to_fp16(model: GraphT) -> GraphT:
    """Convert the body to FP16. The graph's inputs and outputs keep their types."""
    proto = model.copy()
    values, body, floats = structure.constants(proto.graph), model.body(), structure.floats(proto)
    in_body, ends = {node.output[0] for node in body}, {each.name for each in proto.graph.output}
    halved = {name: f"{name}.fp16" if name in ends else name for node in body for name in node.output if name in floats}
    nodes: list[NodeProto] = []
    done: set[str] = set()

    def cast(source: str, name: str, to: int) -> str:
        if name not in done:
            done.add(name)
            nodes.append(make_node("Cast", [source], name, to=to))
        return name

    for node in proto.graph.node:
        is_half = node.output[0] in in_body
        if is_half and node.op_type == "Cast" and node.output[0] in halved:
            next(each for each in node.attribute if each.name == "to").i = TensorProto.FLOAT16
        # Resize's scales are FP32 whatever it resizes.
        for place, name in enumerate(node.input[:1] if node.op_type == "Resize" else node.input):
            if name in halved:
                node.input[place] = halved[name] if is_half else cast(halved[name], f"{name}.fp32", TensorProto.FLOAT)
            elif is_half and name in values and values[name].dtype == np.float32:
                node.input[place] = f"{name}.fp16"
                values[node.input[place]] = _halve(values[name], node, model)
            elif is_half and name in floats:
                node.input[place] = cast(name, f"{name}.fp16", TensorProto.FLOAT16)
        node.output[:] = [halved.get(name, name) for name in node.output]
        nodes.append(node)
    for name in sorted(ends & halved.keys()):
        cast(halved[name], name, TensorProto.FLOAT)
    return model.with_proto(structure.rebuilt(proto, nodes, values), precision="fp16")


def emulated(model: GraphT) -> GraphT:
    """An FP16 graph in a form that rounds and overflows on a CPU as it would on a GPU.

    Given the FP16 graph itself, a CPU would carry FP32 from one layer to the next.
    """
    proto = model.copy()
    values = {
        name: v.astype(np.float32) if v.dtype == np.float16 else v
        for name, v in structure.constants(proto.graph).items()
    }
    typed = onnx.shape_inference.infer_shapes(proto).graph.value_info
    halved = {each.name for each in typed if each.type.tensor_type.elem_type == TensorProto.FLOAT16}
    nodes = []
    for node in proto.graph.node:
        nodes.append(node)
        if node.op_type == "Cast" and node.output[0] in halved:
            next(each for each in node.attribute if each.name == "to").i = TensorProto.FLOAT
        for place, name in enumerate(node.output):
            if name in halved:
                node.output[place] = f"{name}.exact"
                nodes.append(make_node("Cast", [node.output[place]], f"{name}.rounded", to=TensorProto.FLOAT16))
                nodes.append(make_node("Cast", [f"{name}.rounded"], name, to=TensorProto.FLOAT))
    return model.with_proto(structure.rebuilt(proto, nodes, values))


def _halve(value: np.ndarray, node: NodeProto, model: OnnxGraph) -> np.ndarray:
    if (largest := np.abs(value).max(initial=0)) > np.finfo(np.float16).max:
        raise CheckFailedError(
            f"{model.source} does not fit in FP16: {node.name} has a weight of {largest:.3g}", "Build it with --fp32."
        )
    return value.astype(np.float16)
