"""Takes nodes out of an INT8 graph, since OpenVINO's time to compile grows with their number. No value changes."""

import numpy as np
from onnx import ModelProto, NodeProto

from edgedet.graph import structure


def with_fewer_nodes(proto: ModelProto) -> ModelProto:
    """Store biases as floats, and leave out zero points that are zero."""
    values, nodes = structure.constants(proto.graph), list[NodeProto]()
    for node in proto.graph.node:
        if node.op_type != "DequantizeLinear" or values[node.input[2]].any():
            nodes.append(node)
        elif values[node.input[2]].dtype == np.int32:
            values[node.output[0]] = values[node.input[0]].astype(np.float32) * values[node.input[1]]
        else:
            nodes.append(NodeProto())
            nodes[-1].CopyFrom(node)
            del nodes[-1].input[2]
    return structure.rebuilt(proto, nodes, values)
