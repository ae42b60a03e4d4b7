"""Removes roundings that change nothing. ONNX Runtime needs them to see an INT8 layer; OpenVINO would run them."""

from onnx import ModelProto

from edgedet.graph import structure

_COPY_VALUES = ("Concat", "MaxPool", "Split")


def without_idle_rounding(proto: ModelProto) -> ModelProto:
    """Values that were only copied are still on the grid that they were rounded to."""
    copy = ModelProto()
    copy.CopyFrom(proto)
    values, grids = structure.constants(copy.graph), dict[str, tuple[bytes, ...]]()
    unrounded, replaced = dict[str, str](), dict[str, str]()
    for node in copy.graph.node:
        node.input[:] = [replaced.get(name, name) for name in node.input]
        source, output = node.input[0] if node.input else "", node.output[0]
        if node.op_type in _COPY_VALUES:
            shared = {grids.get(name) for name in (node.input if node.op_type == "Concat" else [source])}
            if len(shared) == 1 and source in grids:
                grids.update(dict.fromkeys(node.output, grids[source]))
        elif node.op_type == "QuantizeLinear":
            unrounded[output] = source
        elif node.op_type == "DequantizeLinear" and source in unrounded:
            grids[output] = tuple(values[name].tobytes() for name in node.input[1:])
            if grids.get(unrounded[source]) == grids[output]:
                replaced[output] = unrounded[source]
    return structure.rebuilt(copy, copy.graph.node, values)
