"""Takes a graph to the oldest opset that has its operators, so that old boards can build it.

ONNX's own converter goes up, but has no way down for Split, Resize and the reductions, which every detector has.
"""

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, defs

from edgedet.graph import structure
from edgedet.graph.onnx_file import IR_VERSION, OPSET, opset_of
from edgedet.graph.structure import make_node

NEWEST_LOWERED = 17
"""Later opsets changed how reductions and splits are written."""

# Attributes that later opsets added, with the value that means what the operator did before.
_NEUTRAL = {
    "allowzero": 0,
    "antialias": 0,
    "dilations": [1, 1],
    "keep_aspect_ratio_policy": b"stretch",
    "round_mode": b"up",
    "saturate": 1,
    "training_mode": 0,
}


def first_opset(op_type: str) -> int:
    """In which a standard operator appears; 1 for any other."""
    return next((opset for opset in range(1, defs.onnx_opset_version() + 1) if defs.has(op_type, opset)), 1)


def at_oldest_opset(proto: ModelProto) -> ModelProto:
    """Each node is rewritten as the older opset wants it. If one cannot be, the graph keeps its opset."""
    if opset_of(proto) < OPSET:
        proto = _with_constants_stored(onnx.version_converter.convert_version(proto, OPSET))
    values, shapes, copy = structure.constants(proto.graph), structure.shapes(proto), ModelProto()
    copy.CopyFrom(proto)
    nodes = [new for node in copy.graph.node for new in _spelled_out(node, values)]
    opset = max(OPSET, *map(first_opset, {node.op_type for node in nodes}))
    if opset > NEWEST_LOWERED or not all(_make_fit(node, opset, values, shapes) for node in nodes):
        return proto
    lowered = structure.rebuilt(proto, nodes, values)
    lowered.opset_import[0].version, lowered.ir_version = opset, IR_VERSION + (opset > 14)
    return lowered


def _with_constants_stored(proto: ModelProto) -> ModelProto:
    """ONNX's converter turns attributes into Constant nodes, and the rest of edgedet looks among the weights."""
    added = {
        node.output[0]: structure.attribute(node, "value") for node in proto.graph.node if node.op_type == "Constant"
    }
    values = {name: onnx.numpy_helper.to_array(tensor) for name, tensor in added.items()}
    nodes = [node for node in proto.graph.node if node.op_type != "Constant"]
    return structure.rebuilt(proto, nodes, structure.constants(proto.graph) | values)


def _spelled_out(node: NodeProto, values: dict[str, np.ndarray]) -> list[NodeProto]:
    """Operators that TensorRT 8.2 lacks, in ones that it has."""
    first, output = node.input[0] if node.input else "", node.output[0]
    if node.op_type == "HardSwish":
        gate = make_node("HardSigmoid", [first], f"{output}.gate", alpha=1 / 6, beta=0.5)
        return [gate, make_node("Mul", [first, gate.output[0]], output)]
    if node.op_type == "Swish" and structure.attribute(node, "alpha", 1) == 1:
        return [make_node("Sigmoid", [first], f"{output}.gate"), make_node("Mul", [first, f"{output}.gate"], output)]
    if node.op_type == "Mod" and np.asarray(values.get(node.input[1], 0.0)).dtype.kind == "i":  # of an index
        quotient = make_node("Div", node.input, f"{output}.quotient")
        whole = make_node("Mul", [quotient.output[0], node.input[1]], f"{output}.whole")
        return [quotient, whole, make_node("Sub", [first, whole.output[0]], output)]
    return [node]


def _make_fit(node: NodeProto, opset: int, values: dict[str, np.ndarray], shapes: dict[str, tuple[int, ...]]) -> bool:
    schema = defs.get_schema(node.op_type, opset)
    given = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if "axes" in schema.attributes and len(node.input) == 2 and node.input[1] in values:
        given["axes"] = values[node.input.pop()].tolist()
    if "axes" in given and "noop_with_empty_axes" not in schema.attributes:
        given.pop("noop_with_empty_axes", None)
    if node.op_type == "Reshape" and np.all(values.get(node.input[1], 0)):  # no zero to allow
        given.pop("allowzero", None)
    if node.op_type == "Split" and given.pop("num_outputs", None):
        node.input[1:] = [f"{node.output[0]}.sizes"]
        values[node.input[1]] = np.array([shapes[name][given.get("axis", 0)] for name in node.output], np.int64)
    kept = {name: value for name, value in given.items() if name in schema.attributes}
    unchanged = [each for each in node.attribute if each.name in kept]
    added = [onnx.helper.make_attribute(name, kept[name]) for name in set(kept) - {each.name for each in unchanged}]
    del node.attribute[:]
    node.attribute.extend([*unchanged, *added])
    return len(node.input) <= schema.max_input and all(
        _NEUTRAL.get(name) == given[name] for name in given.keys() - kept
    )
