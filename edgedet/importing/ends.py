"""Gives a foreign graph plain ends: one image of FP32 planes in, and FP32 tensors of fixed shapes out."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto

from edgedet.backends.onnxruntime.session import open_session
from edgedet.errors import EdgedetError
from edgedet.graph.structure import make_node
from edgedet.importing.simplify import dims_of

_PLANES = "edgedet.planes"
_PADDED_ROWS = 1000
_declare = onnx.helper.make_tensor_value_info


def batch_and_size(proto: ModelProto) -> tuple[int, tuple[int, int]]:
    batch, _, height, width = dims_of(proto.graph.input[0])
    return batch, (width, height)


def run(proto: ModelProto, inputs: Sequence[np.ndarray], source: str) -> list[list[np.ndarray]]:
    """The outputs for each input, from a graph that takes one."""
    session = open_session(proto, source)
    try:
        return [session.run(None, {proto.graph.input[0].name: each}) for each in inputs]
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        raise EdgedetError(
            f"{source} does not run on an input of {inputs[0].shape}. Check --size, if you gave it. {error}"
        ) from error


def with_image_input_only(proto: ModelProto, source: str) -> ModelProto:
    """The image comes as FP32 planes. A mask, or the size to scale boxes to, becomes a constant for the whole input."""
    if any("Quantize" in node.op_type for node in proto.graph.node):
        raise EdgedetError(f"{source} is quantised. Export it in FP32 or FP16; build-engine makes INT8 from that.")
    inputs = list(proto.graph.input)
    images = [each for each in inputs if len(dims_of(each)) == 4 and 3 in dims_of(each)[1::2]]
    others = [each for each in inputs if each not in images]
    if len(images) != 1 or not all(dims_of(each)[1:] == (2,) or "mask" in each.name for each in others):
        listed = ", ".join(f"'{each.name}' {dims_of(each)}" for each in inputs) or "nothing"
        raise EdgedetError(f"{source} takes {listed}. A detector to import takes one image of (1, 3, height, width).")
    (image,) = images
    order = [0, 1, 2, 3] if dims_of(image)[1] == 3 else [0, 2, 3, 1]
    shape = [dims_of(image)[order.index(axis)] for axis in range(4)]
    front = [make_node("Cast", [_PLANES], image.name, to=image.type.tensor_type.elem_type)]
    if order != sorted(order):
        front[0].input[0] = f"{_PLANES}.turned"
        front.insert(0, make_node("Transpose", [_PLANES], f"{_PLANES}.turned", perm=order))
    single = _with_ends(proto, [_declare(_PLANES, TensorProto.FLOAT, shape)], front, [], proto.graph.output)
    for each in others:
        filled = np.broadcast_to(_value_of(each.name, shape[3], shape[2]), dims_of(each))
        dtype = onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
        single.graph.initializer.append(onnx.numpy_helper.from_array(filled.astype(dtype), each.name))
    return single


def _value_of(name: str, width: int, height: int) -> int | tuple[int, int]:
    if "mask" in name or "scale" in name:
        return 1
    return (height, width) if "shape" in name else (width, height)  # PaddleDetection's im_shape; orig_target_sizes


def in_fp32(proto: ModelProto) -> ModelProto:
    """Every FP16 weight and tensor becomes FP32. The weights keep their values exactly."""
    wide = ModelProto()
    wide.CopyFrom(proto)
    attributes = [each for node in wide.graph.node for each in node.attribute]
    for tensor in (*wide.graph.initializer, *(each.t for each in attributes if each.HasField("t"))):
        if tensor.data_type == TensorProto.FLOAT16:
            values = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    for each in attributes:
        if each.name in ("to", "dtype") and each.i == TensorProto.FLOAT16:
            each.i = TensorProto.FLOAT
    for output in wide.graph.output:
        if output.type.tensor_type.elem_type == TensorProto.FLOAT16:
            output.type.tensor_type.elem_type = TensorProto.FLOAT
    return wide


def has_fp16(proto: ModelProto) -> bool:
    return any(tensor.data_type == TensorProto.FLOAT16 for tensor in proto.graph.initializer)


def with_plain_outputs(proto: ModelProto, source: str) -> ModelProto:
    """Each output is FP32, for one image, and starts with an axis of 1. A list of any length is padded with zeros.

    A graph with a fixed batch is fed that many copies of the image.
    """
    batch, (width, height) = batch_and_size(proto)
    image, values = proto.graph.input[0].name, {"edgedet.copies": np.array([batch, 1, 1, 1], np.int64)}
    (blank,) = run(proto, [np.zeros((batch, 3, height, width), np.float32)], source)
    is_list = any(node.op_type in ("NonMaxSuppression", "NonZero") for node in proto.graph.node)
    back, outputs = [], []
    for place, (output, seen) in enumerate(zip(proto.graph.output, blank, strict=True)):
        name, sides = f"edgedet.out{place}", seen.shape[1:] if seen.shape[:1] == (batch,) else seen.shape
        back.append(make_node("Cast", [output.name], f"{name}.float", to=TensorProto.FLOAT))
        if is_list and not _is_count(output, seen):
            if batch > 1 and not all(side > 0 for side in dims_of(output)):
                raise EdgedetError(f"{source} lists the detections of {batch} images. Export it with a batch of 1.")
            columns = seen.shape[-1] if seen.ndim > 1 and dims_of(output)[-1:] == seen.shape[-1:] else 1
            columns = columns if columns <= 7 or seen.ndim > 2 else 1
            back += _first_image(f"{name}.float", f"{name}.first", batch, values)
            back += _padded(f"{name}.first", name, columns, values)
            sides = (_PADDED_ROWS, columns)
        else:
            back += _first_image(f"{name}.float", f"{name}.first", batch, values)
            values[f"{name}.shape"] = np.array([1, *sides], np.int64)
            back.append(make_node("Reshape", [f"{name}.first", f"{name}.shape"], name))
        outputs.append(_declare(name, TensorProto.FLOAT, (1, *sides)))
    front = [make_node("Tile", ["edgedet.image", "edgedet.copies"], image)] if batch > 1 else []
    one = _declare("edgedet.image" if front else image, TensorProto.FLOAT, (1, 3, height, width))
    plain = _with_ends(proto, [one], front, back, outputs)
    plain.graph.initializer.extend(onnx.numpy_helper.from_array(each, name) for name, each in values.items())
    return plain


def _is_count(output: ValueInfoProto, seen: np.ndarray) -> bool:
    """Whether it holds the number of detections in each image."""
    return seen.size == len(np.atleast_1d(seen)) > 0 and ("num" in output.name or set(dims_of(output)) <= {1})


def _first_image(source: str, name: str, batch: int, values: dict[str, np.ndarray]) -> list[NodeProto]:
    if batch == 1:
        return [make_node("Identity", [source], name)]
    values["edgedet.first"] = np.array([0], np.int64)
    return [make_node("Gather", [source, "edgedet.first"], name)]


def _padded(source: str, name: str, columns: int, values: dict[str, np.ndarray]) -> list[NodeProto]:
    values[f"{name}.shape"] = np.array([1, -1, columns], np.int64)
    values[f"{name}.zeros"] = np.zeros((1, _PADDED_ROWS, columns), np.float32)
    values[f"{name}.kept"] = np.arange(_PADDED_ROWS, dtype=np.int64)
    return [
        make_node("Reshape", [source, f"{name}.shape"], f"{name}.rows"),
        make_node("Concat", [f"{name}.rows", f"{name}.zeros"], f"{name}.padded", axis=1),
        make_node("Gather", [f"{name}.padded", f"{name}.kept"], name, axis=1),
    ]


def _with_ends(
    proto: ModelProto,
    inputs: list[ValueInfoProto],
    front: list[NodeProto],
    back: list[NodeProto],
    outputs: Sequence[ValueInfoProto],
) -> ModelProto:
    nodes = [*front, *proto.graph.node, *back]
    graph = onnx.helper.make_graph(nodes, "edgedet", inputs, outputs, proto.graph.initializer)
    return ModelProto(
        ir_version=proto.ir_version, opset_import=proto.opset_import, functions=proto.functions, graph=graph
    )


def with_outputs_named(proto: ModelProto, names: Sequence[str], source: str) -> ModelProto:
    """Only these outputs, in this order."""
    outputs = {each.name: each for each in proto.graph.output}
    if missing := [name for name in names if name not in outputs]:
        raise EdgedetError(f"{source} has no output '{missing[0]}', though its metadata names one. Export it again.")
    return _with_ends(proto, list(proto.graph.input), [], [], [outputs[name] for name in names])
