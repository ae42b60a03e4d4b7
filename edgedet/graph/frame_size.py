"""Puts the resize into the graph, for a camera whose frames have one size."""

import numpy as np

from edgedet.graph import structure
from edgedet.graph.onnx_file import OnnxModel


def with_frame_size(model: OnnxModel, frame_wh: tuple[int, int]) -> OnnxModel:
    """Make the graph take whole frames, and give boxes in their pixels."""
    proto, (width, height) = model.copy(), model.spec.input_wh
    values, nodes = structure.constants(proto.graph), list(proto.graph.node)
    for dim, side in zip(proto.graph.input[0].type.tensor_type.shape.dim[1:3], reversed(frame_wh), strict=True):
        dim.dim_value = side
    place, planes = next((place, node) for place, node in enumerate(nodes) if node.op_type == "Transpose")
    resized, planes.output[0] = planes.output[0], "frame_planes"
    # Bilinear between pixel centres, as OpenCV's resize is.
    values |= {"frame_sizes": np.array([1, 3, height, width], np.int64)}
    inputs = ["frame_planes", "", "", "frame_sizes"]
    nodes.insert(
        place + 1,
        structure.make_node("Resize", inputs, resized, mode="linear", coordinate_transformation_mode="half_pixel"),
    )
    # A box is linear in its anchor, so moving the anchors moves the boxes.
    anchors = str(model.decoding.anchors)
    values[anchors] = values[anchors] * np.array([frame_wh[0] / width, frame_wh[1] / height] * 2, np.float32)
    return model.with_proto(structure.rebuilt(proto, nodes, values), input_wh=frame_wh, network_wh=model.spec.input_wh)
