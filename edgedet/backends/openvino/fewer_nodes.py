"""Takes nodes out of an INT8 graph, since OpenVINO's time to compile grows with their number. No value changes."""

import numpy as np
from onnx import ModelProto, NodeProto

from edgedet.graph import structure


def with_fewer_nodes(proto: ModelProto) -> ModelProto:
    """Store biases as floats, and leave out zero points that are zero."""
    values, nodes = structure.constants(proto.graph), list[NodeProto]()
    for node in proto.graph.node:
        if not _has_needless_zero(node, values):
            nodes.append(node)
        elif (stored := values.get(node.input[0])) is not None and (stored.dtype, stored.ndim) == (np.int32, 1):
            values[node.output[0]] = stored.astype(np.float32) * values[node.input[1]]
        else:
            nodes.append(NodeProto())
            nodes[-1].CopyFrom(node)
            del nodes[-1].input[2]
    return structure.rebuilt(proto, nodes, values)


def _has_needless_zero(node: NodeProto, values: dict[str, np.ndarray]) -> bool:
    is_fixed = node.op_type == "DequantizeLinear" and len(node.input) == 3 and set(node.input[1:]) <= values.keys()
    return is_fixed and not values[node.input[2]].any()
