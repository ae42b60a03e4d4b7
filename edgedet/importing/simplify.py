"""Brings another tool's ONNX graph into the plain form that the rest of edgedet reads by structure."""

import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, ValueInfoProto

from edgedet.backends.onnxruntime.session import open_session
from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.graph.opsets import at_oldest_opset
from edgedet.graph.structure import make_node

_ONLY_REARRANGE = ("Transpose", "Reshape")


def dims_of(tensor: ValueInfoProto) -> tuple[int, ...]:
    """0 or less where a side is dynamic."""
    return tuple(dim.dim_value for dim in tensor.type.tensor_type.shape.dim)


def with_fixed_shapes(
    proto: ModelProto, size_wh: tuple[int, int] | None, source: str, usual_wh: tuple[int, int] | None = None
) -> ModelProto:
    """A dynamic batch becomes 1, and a dynamic image takes `size_wh`, or else `usual_wh`."""
    fixed, stored = ModelProto(), {tensor.name for tensor in proto.graph.initializer}
    fixed.CopyFrom(proto)
    inputs = [tensor for tensor in proto.graph.input if tensor.name not in stored]
    del fixed.graph.input[:], fixed.graph.value_info[:]
    fixed.graph.input.extend(inputs)
    fixed.ir_version = max(fixed.ir_version, 4)  # the first in which a weight need not be an input
    width, height = size_wh or usual_wh or (0, 0)
    for tensor in fixed.graph.input:
        stated = dims_of(tensor)
        channels_last = len(stated) == 4 and stated[3] == 3
        usual = {4: (1, height, width, 3) if channels_last else (1, 3, height, width), 3: (1, height, width)}
        wanted = usual.get(len(stated), (1, *[0] * len(stated)))
        sides = [own if own > 0 else other for own, other in zip(stated, wanted, strict=False)]
        if not all(sides):
            advice = "Fix it with --size WxH" if len(stated) in usual else "Export it with fixed shapes"
            raise EdgedetError(f"{source} has a dynamic input, '{tensor.name}'. {advice}.")
        if size_wh and len(stated) == 4 and tuple(sides[1:]) != wanted[1:]:
            raise EdgedetError(f"{source} has a fixed input of {stated}. Leave out --size, or export it at that size.")
        for dim, side in zip(tensor.type.tensor_type.shape.dim, sides, strict=True):
            dim.dim_value = side
    return fixed


def folded(proto: ModelProto, source: str) -> ModelProto:
    """With constants worked out and norms folded into convolutions, and still in standard operators."""
    result = _folded_once(proto, source)
    # A shape that is computed may be known only once those before it are.
    while 0 < _shape_nodes(result) < _shape_nodes(proto):
        proto, result = result, _folded_once(result, source)
    return result


def _shape_nodes(proto: ModelProto) -> int:
    return sum(node.op_type == "Shape" for node in proto.graph.node)


def _folded_once(proto: ModelProto, source: str) -> ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        open_session(proto, source, simplify_to=Path(folder, "folded.onnx"))
        result = onnx.load_model_from_string(Path(folder, "folded.onnx").read_bytes())
    used = {node.domain for node in result.graph.node} | {""}
    imports = [entry for entry in result.opset_import if entry.domain in used]
    del result.opset_import[:], result.graph.value_info[:]
    result.opset_import.extend(imports)
    return result


def simplified(proto: ModelProto, source: str, *, keep_ends: bool = False) -> ModelProto:
    """The same function at the oldest opset that has its operators. `keep_ends` keeps its input and output names."""
    plain = folded(proto, source)
    for node in plain.graph.node:
        if node.domain or any(each.HasField("g") for each in node.attribute):
            raise EdgedetError(
                f"{source} has a branch, a loop or a custom operator, {node.op_type}. Export it without."
            )
    plain = at_oldest_opset(plain)
    _rename(plain.graph, keep_ends)
    values, makers = structure.constants(plain.graph), {node.output[0]: node for node in plain.graph.node}
    nodes = []
    for node in plain.graph.node:
        if node.op_type != "Conv" or node.input[1] not in values:
            nodes.append(node)
        elif _averages_a_distribution(node, makers, values):
            nodes += _as_weighted_sum(node, values)
        else:
            nodes.append(_with_own_weights(node, values))
    return structure.rebuilt(plain, nodes, values)


def _rename(graph: onnx.GraphProto, keep_ends: bool) -> None:
    """Names that are unique, that cannot meet ours, and that trtexec's flags can hold."""
    ends = (*graph.input, *graph.output)
    names = {"": ""} | {each.name: each.name for each in ends if keep_ends}
    for tensor in (*ends, *graph.initializer):
        tensor.name = names.setdefault(tensor.name, f"tensor.{len(names)}")
    for count, node in enumerate(graph.node):
        words = re.findall(r"[A-Za-z0-9_]+", node.name)[-8:] or [node.op_type]
        node.name = ".".join([*words, str(count)])
        for tensors in (node.input, node.output):
            tensors[:] = [names.setdefault(name, f"tensor.{len(names)}") for name in tensors]


def _averages_a_distribution(conv: NodeProto, makers: dict[str, NodeProto], values: dict[str, np.ndarray]) -> bool:
    """YOLOv8 decodes a box edge as the mean of a softmax over bins, and writes that mean as a convolution."""
    before = makers.get(conv.input[0])
    while before and before.op_type in _ONLY_REARRANGE:
        before = makers.get(before.input[0])
    outputs, _, *kernel = values[conv.input[1]].shape
    is_plain_sum = (outputs, kernel, len(conv.input)) == (1, [1, 1], 2)
    return is_plain_sum and before is not None and before.op_type == "Softmax"


def _as_weighted_sum(conv: NodeProto, values: dict[str, np.ndarray]) -> list[NodeProto]:
    """No longer a convolution, it and all between it and the heads count as decoding, and so stay in float."""
    values["channel_axis"] = np.array([1], np.int64)
    weighted = make_node("Mul", conv.input, f"{conv.output[0]}.weighted")
    return [weighted, make_node("ReduceSum", [weighted.output[0], "channel_axis"], conv.output[0])]


def _with_own_weights(conv: NodeProto, values: dict[str, np.ndarray]) -> NodeProto:
    """Quantising changes a layer's weights and bias, so each layer has both, and shares neither."""
    weight, given_bias = values[conv.input[1]], [*conv.input, ""][2]
    if given_bias and given_bias not in values:
        return conv
    conv.input[1:] = [f"{conv.name}.weight", f"{conv.name}.bias"]
    values[conv.input[1]], values[conv.input[2]] = weight, values.get(given_bias, np.zeros(len(weight), weight.dtype))
    return conv
