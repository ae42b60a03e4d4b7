"""Half precision for the body of a graph. Decoding stays FP32: above 1024, FP16 holds no fraction of a pixel."""

import numpy as np
from onnx import NodeProto, TensorProto

from edgedet.errors import CheckFailedError
from edgedet.graph import structure
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.structure import make_node


def to_fp16(model: OnnxModel) -> OnnxModel:
    proto = model.copy()
    values, body = structure.constants(proto.graph), structure.body(proto.graph)
    halved = {name for node in body for name in node.output}
    nodes: list[NodeProto] = []
    widened = set()
    for node in proto.graph.node:
        in_body = node.output[0] in halved
        if in_body and node.op_type == "Cast":
            node.attribute[0].i = TensorProto.FLOAT16
        for place, name in enumerate(node.input):
            # Resize's scales are FP32 whatever it resizes.
            if in_body and name in values and values[name].dtype == np.float32 and node.op_type != "Resize":
                node.input[place] = f"{name}.fp16"
                values[node.input[place]] = _halve(values[name], node, model)
            elif not in_body and name in halved:
                node.input[place] = f"{name}.fp32"
                if name not in widened:
                    widened.add(name)
                    nodes.append(make_node("Cast", [name], node.input[place], to=TensorProto.FLOAT))
        nodes.append(node)
    return OnnxModel(structure.rebuilt(proto, nodes, values), model.spec.replace(precision="fp16"), model.source)


def emulated(model: OnnxModel) -> OnnxModel:
    """An FP16 graph in a form that rounds and overflows on a CPU as it would on a GPU.

    Given the graph as it is, ONNX Runtime's CPU provider carries FP32 from one layer to the next.
    """
    proto = model.copy()
    values = {
        name: v.astype(np.float32) if v.dtype == np.float16 else v
        for name, v in structure.constants(proto.graph).items()
    }
    halved = {node.output[0] for node in structure.body(proto.graph)}
    nodes = []
    for node in proto.graph.node:
        nodes.append(node)
        name = node.output[0]
        if node.op_type == "Cast" and name in halved:
            node.attribute[0].i = TensorProto.FLOAT
        elif name in halved:
            node.output[0] = f"{name}.exact"
            nodes.append(make_node("Cast", [node.output[0]], f"{name}.rounded", to=TensorProto.FLOAT16))
            nodes.append(make_node("Cast", [f"{name}.rounded"], name, to=TensorProto.FLOAT))
    return OnnxModel(structure.rebuilt(proto, nodes, values), model.spec, model.source)


def _halve(value: np.ndarray, node: NodeProto, model: OnnxModel) -> np.ndarray:
    if (largest := np.abs(value).max(initial=0)) > np.finfo(np.float16).max:
        raise CheckFailedError(
            f"{model.source} does not fit in FP16: {node.name} has a weight of {largest:.3g}. Build it without --fp16."
        )
    return value.astype(np.float16)
