"""Changes the number of images that a graph takes at once."""

import numpy as np

from edgedet import catalog
from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.graph.onnx_file import GraphT, OnnxModel


def with_batch(model: GraphT, batch: int) -> GraphT:
    if batch == 1:
        return model
    if not (isinstance(model, OnnxModel) and catalog.is_ours(model.spec)):
        raise EdgedetError(f"{model.source} comes from another tool, whose graph fixes its batch. Leave out --batch.")
    proto = model.copy()
    values = structure.constants(proto.graph)
    # An exported graph states its batch size only at its ends, and in Resize.
    for tensor in (*proto.graph.input, *proto.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_value = batch
    for sizes in (node.input[3] for node in proto.graph.node if node.op_type == "Resize" and len(node.input) > 3):
        values[sizes] = np.array([batch, *values[sizes][1:]], np.int64)
    return model.with_proto(structure.rebuilt(proto, proto.graph.node, values), batch=batch)
