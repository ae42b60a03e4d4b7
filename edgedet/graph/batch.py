"""Changes the number of images that a graph takes at once."""

import math

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TypeProto, helper, numpy_helper

from edgedet import catalog
from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.graph.onnx_file import GraphT, OnnxModel, opset_of

Shape = tuple[int, ...]

_NEVER_BROADCAST = ("Concat", "GatherElements")
_ONE_FOR_EACH_IMAGE = (*_NEVER_BROADCAST, "Add", "Sub", "Mul", "Div", "Where", "MatMul")
_LARGEST_SHAPE_INPUT = 64


def with_batch(model: GraphT, batch: int) -> GraphT:
    if batch == 1:
        return model
    if not (isinstance(model, OnnxModel) and (model.spec.batchable or catalog.is_ours(model.spec))):
        raise EdgedetError(f"{model.source} comes from another tool, whose graph fixes its batch. Leave out --batch.")
    if model.spec.batchable:
        return model.with_proto(rebatched(model.proto, batch), batch=batch, crops=())
    proto = model.copy()
    values = structure.constants(proto.graph)
    # An exported graph states its batch size only at its ends, and in Resize.
    for tensor in (*proto.graph.input, *proto.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_value = batch
    for sizes in (node.input[3] for node in proto.graph.node if node.op_type == "Resize" and len(node.input) > 3):
        values[sizes] = np.array([batch, *values[sizes][1:]], np.int64)
    return model.with_proto(structure.rebuilt(proto, proto.graph.node, values), batch=batch)


def rebatched(original: ModelProto, batch: int) -> ModelProto:
    """Follow the batch through another tool's graph, and rewrite each constant that states it.

    A Reshape does not say where the batch goes, so run the result to check it. Raises ValueError if shapes clash.
    """
    proto = ModelProto()
    proto.CopyFrom(original)
    old, values, (image,) = structure.shapes(proto), structure.constants(proto.graph), proto.graph.input
    old_batch, image.type.tensor_type.shape.dim[0].dim_value = old[image.name][0], batch
    types = {image.name: image.type}
    nodes = [new for node in proto.graph.node for new in _with_batch_first(node, old, values)]
    for node in nodes:
        moved = [
            name for name in node.input if name in types and name not in values and _shape(types[name]) != old[name]
        ]
        if moved:
            axis = int(np.argmax(np.not_equal(_shape(types[moved[0]]), old[moved[0]])))
            for place, value in _new_constants(node, values, old, old[moved[0]], axis, old_batch, batch).items():
                node.input[place] = f"{node.output[0]}.batched.{place}"
                values[node.input[place]] = value
        types |= _output_types(node, types, values, proto)
    for output in proto.graph.output:
        if _shape(types[output.name]) != (batch, *old[output.name][1:]):
            raise ValueError(f"its output '{output.name}' does not follow the batch")
        output.type.CopyFrom(types[output.name])
    return structure.rebuilt(proto, nodes, values)


def _with_batch_first(node: NodeProto, old: dict[str, Shape], values: dict[str, np.ndarray]) -> list[NodeProto]:
    """Deformable attention joins batch and heads. For one image, folding has made that a Transpose; this undoes it."""
    order = structure.attribute(node, "perm", []) if node.op_type == "Transpose" else []
    if len(order) < 4 or order[1] != 0 or old[node.input[0]][0] != 1:
        return [node]
    name, (heads, _, *rest) = node.output[0], old[node.output[0]]
    old[f"{name}.apart"], values[f"{name}.joined"] = (1, heads, *rest), np.array(old[name], np.int64)
    return [
        structure.make_node("Transpose", node.input, f"{name}.apart", perm=[0, order[0], *order[2:]]),
        structure.make_node("Reshape", [f"{name}.apart", f"{name}.joined"], name),
    ]


def _new_constants(
    node: NodeProto,
    values: dict[str, np.ndarray],
    old: dict[str, Shape],
    given: Shape,
    axis: int,
    old_batch: int,
    batch: int,
) -> dict[int, np.ndarray]:
    """By their places among the inputs. The input that holds the batch had the shape `given`, with it on `axis`."""
    stored = {place: values[name] for place, name in enumerate(node.input) if name in values}
    result = old.get(node.output[0], ())
    place = {"Reshape": 1, "Expand": 1, "Resize": 3}.get(node.op_type)
    if place in stored and len(stored[place]) == len(result):
        sides = np.array(result, np.int64)
        at = _axis_after_reshape(given, axis, result, old_batch) if node.op_type == "Reshape" else axis - len(given)
        sides[at] = sides[at] * batch // old_batch
        return {place: sides}
    copied = {
        place: value
        for place, value in stored.items()
        if node.op_type in _ONE_FOR_EACH_IMAGE and value.ndim == len(given) and value.shape[axis] == given[axis]
    }
    return {
        place: value.take([0] * (given[axis] * batch // old_batch), axis)
        for place, value in copied.items()
        if (given[axis] > 1 or node.op_type in _NEVER_BROADCAST) and (value == value.take([0], axis)).all()
    }


def _axis_after_reshape(given: Shape, axis: int, result: Shape, old_batch: int) -> int:
    outer = math.prod(given[:axis])
    # Attention puts the batch second, and joins (length, batch) into one axis around a product.
    if (
        len(given) == 2
        and result[1:2] == (old_batch,)
        and len(result) == 3
        and result[0] * old_batch == given[0] > old_batch
    ):
        return 1
    if axis == 1 and len(result) == 2 and result[0] == given[0] * old_batch:
        return 0
    return next(
        (at for at in range(len(result)) if math.prod(result[:at]) == outer or math.prod(result[: at + 1]) > outer), 0
    )


def _output_types(
    node: NodeProto, types: dict[str, TypeProto], values: dict[str, np.ndarray], proto: ModelProto
) -> dict[str, TypeProto]:
    stored = {name: values[name] for name in node.input if name in values}
    inputs = {name: types[name] for name in node.input if name in types} | {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in stored.items()
    }
    small = {name: numpy_helper.from_array(each) for name, each in stored.items() if each.size <= _LARGEST_SHAPE_INPUT}
    schema = onnx.defs.get_schema(node.op_type, opset_of(proto))
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, node, inputs, small, opset_imports=proto.opset_import)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise ValueError(f"its node '{node.name}' fixes the batch") from error
    if not all(name in found and all(_shape(found[name])) for name in node.output if name):
        raise ValueError(f"the shape after its node '{node.name}' depends on the image")
    return found


def _shape(tensor: TypeProto) -> Shape:
    return tuple(dim.dim_value for dim in tensor.tensor_type.shape.dim)
