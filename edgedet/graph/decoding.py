"""Where a graph's network ends and its decoding starts. The ONNX file records this."""

from onnx import GraphProto

from edgedet.graph import structure
from edgedet.spec import OUTPUTS, Record

HEAD_OUTPUTS = ("logits", "offsets")
"""The names that export gives to the raw outputs of edgedet's own networks."""


class Decoding(Record):
    """Names of tensors inside the graph. Those from `boxes` on have one row for each box that the network predicts."""

    starts_at: tuple[str, ...]
    """The outputs of the last layers with weights. Everything after them stays in FP32."""
    boxes: str
    """Offsets from `anchors` if there are any, or else corners in input pixels."""
    classes: str
    """A score for each class, or just the best class's id."""
    best_scores: str | None = None
    """Set where each box keeps only its best class."""
    anchors: str | None = None

    def require_in(self, graph: GraphProto) -> None:
        known = {name for node in graph.node for name in node.output} | {each.name for each in graph.initializer}
        if missing := {*self.starts_at, self.boxes, self.classes, self.best_scores, self.anchors} - {*known, None}:
            raise ValueError(f"it has no tensor '{min(map(str, missing))}'")


def last_layers(graph: GraphProto) -> tuple[str, ...]:
    """The outputs of the layers with weights that feed no other such layer."""
    stored = {tensor.name for tensor in graph.initializer}
    weighted = [
        node
        for node in graph.node
        if node.op_type == "Conv" or (node.op_type in structure.PRODUCTS and node.input[1] in stored)
    ]
    inner = structure.ancestors(graph, [name for node in weighted for name in node.input])
    feeding = {name for node in inner for name in node.output}
    return tuple(node.output[0] for node in weighted if node.output[0] not in feeding)


def locate_decoding(graph: GraphProto) -> Decoding:
    """Find the decoding in a graph that was just traced, or in a file of format 1, which does not record it."""
    makers = {name: node for node in graph.node for name in node.output}
    if HEAD_OUTPUTS[1] in makers:
        stored = {tensor.name for tensor in graph.initializer}
        (anchors,) = {node.input[0] for node in graph.node if node.op_type == "Gather" and node.input[0] in stored}
        scores = [node.input[0] for node in graph.node if node.op_type == "ReduceMax"][-1]
        return Decoding(starts_at=last_layers(graph), boxes=HEAD_OUTPUTS[1], classes=scores, anchors=anchors)
    boxes, classes = (
        [node for node in structure.ancestors(graph, [name]) if node.op_type == "Gather"][-1].input[0]
        for name in OUTPUTS[::2]
    )
    return Decoding(starts_at=last_layers(graph), boxes=boxes, classes=classes, best_scores=makers[OUTPUTS[1]].input[0])
