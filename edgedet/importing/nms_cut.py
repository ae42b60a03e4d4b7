"""Takes a graph's own NMS off. edgedet's is faster, has no fixed threshold, and lets every TensorRT build the rest."""

from collections.abc import Iterator, Sequence

import numpy as np
from onnx import ModelProto, NodeProto

from edgedet import boxes
from edgedet.backends.base import Candidates
from edgedet.graph import structure
from edgedet.inference.nms import suppress
from edgedet.spec import ModelSpec

_PLUGINS = ("EfficientNMS_TRT", "EfficientNMS_ONNX_TRT", "BatchedNMS_TRT", "BatchedNMSDynamic_TRT", "TRTBatchedNMS")
_MOST_CUTS = 4
_SAME_IOU, _SAME_SCORE = 0.95, 0.02
_LEAST_SHARE = 0.9  # an NMS may also keep a box's second class, or suppress across classes


def nms_nodes(proto: ModelProto) -> list[NodeProto]:
    return [node for node in proto.graph.node if node.op_type == "NonMaxSuppression"]


def without_plugin(proto: ModelProto) -> tuple[ModelProto, float | None]:
    """A graph that ends in one of TensorRT's NMS plugins, up to that plugin's boxes and scores; and its overlap."""
    plugin = next((node for node in proto.graph.node if node.op_type in _PLUGINS), None)
    if plugin is None:
        return proto, None
    overlap = structure.attribute(plugin, "iou_threshold") or structure.attribute(plugin, "iouThreshold")
    return structure.with_outputs(proto, plugin.input[:2]), overlap and round(overlap, 4)


def own_overlap(proto: ModelProto) -> float | None:
    """The IoU at which a graph's NMS suppresses. Its constants must have been folded."""
    name, values = [*nms_nodes(proto)[0].input, "", ""][3], structure.constants(proto.graph)
    return round(values[name].item(), 4) if name in values else None


def cuts(proto: ModelProto) -> Iterator[ModelProto]:
    """The graph up to each place before its NMS that may hold every box, with the latest place first."""
    shapes, first = structure.shapes(proto), nms_nodes(proto)[0]
    before = {name for node in structure.ancestors(proto.graph, first.input) for name in node.output}

    def is_table(name: str) -> bool:
        return name in before and len(shapes.get(name, ())) == 3 and all(shapes[name])

    for name in list(filter(is_table, _bottlenecks(proto)))[: -_MOST_CUTS - 1 : -1]:
        yield structure.with_outputs(proto, [name])
    if all(map(is_table, first.input[:2])):
        yield structure.with_outputs(proto, first.input[:2])


def gives_the_same(finished: Sequence[Candidates], cut: Sequence[Candidates], spec: ModelSpec) -> bool:
    """Whether edgedet's NMS on the `cut` graph's candidates gives the detections that the graph's own NMS gave."""
    theirs, ours = list[bool](), list[bool]()
    floor = min(each.scores[each.scores > 0].min(initial=1) for each in finished)
    for own, other in zip(finished, cut, strict=True):
        first, second = (
            suppress(each, spec, spec.input_wh, floor, iou) for each, iou in ((own, 1), (other, spec.nms_iou))
        )
        same = (
            (boxes.iou(first.xyxy, second.xyxy) >= _SAME_IOU)
            & (np.abs(first.scores[:, None] - second.scores) <= _SAME_SCORE)
            & (first.class_ids[:, None] == second.class_ids)
        )
        theirs += same.any(axis=1).tolist()
        ours += same.any(axis=0)[: len(first)].tolist()  # theirs may stop at a fixed number
    return bool(theirs and ours and min(np.mean(theirs), np.mean(ours)) >= _LEAST_SHARE)


def _bottlenecks(proto: ModelProto) -> Iterator[str]:
    """The tensors through which everything that depends on the image passes, in running order."""
    nodes, ends = proto.graph.node, {each.name for each in proto.graph.output}
    last_read = {name: place for place, node in enumerate(nodes) for name in node.input}
    live = {proto.graph.input[0].name}
    for place, node in enumerate(nodes):
        if live.intersection(node.input):
            live = {name for name in (*live, *node.output) if last_read.get(name, 0) > place or name in ends}
            if len(live) == 1:
                yield from live
