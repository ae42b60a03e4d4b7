"""Rewrites a graph so that OpenVINO runs it fast. The results do not change."""

import onnx

from edgedet.backends.openvino.byte_copies import copy_as_uint8
from edgedet.backends.openvino.fewer_nodes import with_fewer_nodes
from edgedet.backends.openvino.first_layers import speed_up_first_layers
from edgedet.backends.openvino.lazy_boxes import with_lazy_boxes
from edgedet.backends.openvino.splits import remove_rejoined_splits, remove_slices_of_joins
from edgedet.backends.selection import Selection, split_off_selection
from edgedet.graph.cropping import cropped
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel


def lower(model: OnnxGraph) -> tuple[onnx.ModelProto, Selection | None]:
    """The graph to compile, and what the host does after it. Another tool's graph stays as it is."""
    if not isinstance(model, OnnxModel):
        return model.proto, None
    proto, selection = split_off_selection(model)
    proto = speed_up_first_layers(proto if model.decoding.anchors else remove_slices_of_joins(proto))
    if model.spec.precision == "int8":
        proto = with_fewer_nodes(remove_rejoined_splits(copy_as_uint8(proto)))
    return proto, selection


def lower_crop(model: OnnxGraph, size_wh: tuple[int, int]) -> onnx.ModelProto:
    """The graph for a crop. Unlike the whole graph it is never profiled, so it may skip layers."""
    assert isinstance(model, OnnxModel)
    return with_lazy_boxes(lower(cropped(model, size_wh))[0])
