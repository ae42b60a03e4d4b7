"""Changes to a graph's inputs and outputs that some targets need."""

import numpy as np
import onnx
from onnx import TensorProto

from edgedet import catalog
from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.graph.onnx_file import HEAD_OUTPUTS, OUTPUTS, OnnxModel

UNDECODED_OUTPUTS = ("box_offsets", "anchor_ids")


def with_batch(model: OnnxModel, batch: int) -> OnnxModel:
    """The exported graph names its batch size only at its ends, and in Resize."""
    if batch == 1:
        return model
    if not catalog.is_ours(model.spec):
        raise EdgedetError(f"{model.source} comes from another tool, whose graph fixes its batch. Leave out --batch.")
    proto = model.copy()
    values = structure.constants(proto.graph)
    for tensor in (*proto.graph.input, *proto.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_value = batch
    for sizes in (node.input[3] for node in proto.graph.node if node.op_type == "Resize" and len(node.input) > 3):
        values[sizes] = np.array([batch, *values[sizes][1:]], np.int64)
    return OnnxModel(structure.rebuilt(proto, proto.graph.node, values), model.spec.replace(batch=batch), model.source)


def with_float_input(model: OnnxModel) -> OnnxModel:
    """The same pixels, from 0 to 255, as FP32."""
    proto = model.copy()
    (image,) = proto.graph.input
    image.type.tensor_type.elem_type = TensorProto.FLOAT
    casts = {node.output[0] for node in proto.graph.node if node.op_type == "Cast" and node.input[0] == image.name}
    for node in proto.graph.node:
        node.input[:] = [image.name if name in casts else name for name in node.input]
    return OnnxModel(
        structure.rebuilt(proto, proto.graph.node, structure.constants(proto.graph)), model.spec, model.source
    )


def without_decoding(model: OnnxModel) -> tuple[OnnxModel, np.ndarray]:
    """The graph up to each chosen box's offsets and anchor, and the table of anchors that the host then needs."""
    proto = model.copy()
    values, shapes = structure.constants(proto.graph), structure.shapes(proto)
    shape = shapes[OUTPUTS[0]]
    picks = [
        node
        for node in structure.ancestors(proto.graph, OUTPUTS[:1])
        if node.op_type.startswith("Gather") and shapes[node.output[0]] == shape
    ]
    (anchors,), (offsets,) = (
        [node for node in picks if (node.input[0] in values) is stored] for stored in (True, False)
    )
    nodes = [
        *proto.graph.node,
        structure.make_node("Identity", offsets.output, UNDECODED_OUTPUTS[0]),
        structure.make_node("Cast", anchors.input[1:], UNDECODED_OUTPUTS[1], to=TensorProto.INT32),
    ]
    proto.graph.output[0].name = UNDECODED_OUTPUTS[0]
    proto.graph.output.append(onnx.helper.make_tensor_value_info(UNDECODED_OUTPUTS[1], TensorProto.INT32, shape[:2]))
    return OnnxModel(structure.rebuilt(proto, nodes, values), model.spec, model.source), values[anchors.input[0]]


def without_selection(proto: onnx.ModelProto) -> tuple[onnx.ModelProto, np.ndarray]:
    """One of our graphs up to every anchor's class scores and offsets, and the table of anchors."""
    scores = next(node.input[0] for node in proto.graph.node if node.op_type == "ReduceMax")
    table = anchor_table(proto.graph)
    anchors = next(onnx.numpy_helper.to_array(each) for each in proto.graph.initializer if each.name == table)
    return structure.with_outputs(proto, [scores, HEAD_OUTPUTS[1]]), anchors


def imported_without_selection(proto: onnx.ModelProto) -> tuple[onnx.ModelProto, list[bool]]:
    """An imported graph up to every box's corners, best score, and class scores or class; and which come transposed."""
    makers = {name: node for node in proto.graph.node for name in node.output}
    xyxy, classes = (
        [node for node in structure.ancestors(proto.graph, [name]) if node.op_type == "Gather"][-1].input[0]
        for name in OUTPUTS[::2]
    )
    names = [xyxy, makers[OUTPUTS[1]].input[0], classes]
    transposed = [makers[name].op_type == "Transpose" for name in names]
    ends = [makers[name].input[0] if skip else name for name, skip in zip(names, transposed, strict=True)]
    return structure.with_outputs(proto, ends), transposed


def anchor_table(graph: onnx.GraphProto) -> str:
    stored = {tensor.name for tensor in graph.initializer}
    (name,) = {node.input[0] for node in graph.node if node.op_type == "Gather" and node.input[0] in stored}
    return name


def decoding_nodes(model: OnnxModel) -> list[str]:
    """The names of the nodes after the last convolutions that give one FP32 tensor."""
    graph, floats = model.proto.graph, structure.floats(model.proto)
    floats -= {node.output[0] for node in structure.body(graph)}
    return [node.name for node in graph.node if len(node.output) == 1 and node.output[0] in floats]
