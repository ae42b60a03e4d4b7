"""Puts edgedet's input in front of a foreign graph, and its choice of the best boxes behind it."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto

from edgedet.backends.base import Candidates
from edgedet.backends.onnxruntime.session import open_session
from edgedet.graph import structure
from edgedet.graph.decoding import Decoding, last_layers
from edgedet.graph.onnx_file import IR_VERSION, OPSET, OnnxModel, opset_of
from edgedet.graph.opsets import NEWEST_LOWERED
from edgedet.graph.structure import make_node
from edgedet.importing.layouts.layout import Reading
from edgedet.importing.layouts.nodes import reshaped
from edgedet.importing.normalisation import Normalisation
from edgedet.spec import INPUT, OUTPUTS, ModelSpec

_declare = onnx.helper.make_tensor_value_info
_MOST_CANDIDATES = 300  # as many as Ultralytics keeps after NMS
_MOST_BEFORE_NMS = 1000  # TensorRT 8.2's TopK stops at 1024


def wrap(plain: ModelProto, rule: Normalisation, reading: Reading, spec: ModelSpec, source: str) -> OnnxModel:
    """`plain` is a simplified graph with plain ends."""
    proto = ModelProto()
    proto.CopyFrom(plain)
    (pixels,), (width, height) = proto.graph.input, spec.input_wh
    count = min(reading.rows, _MOST_BEFORE_NMS if spec.nms_iou < 1 else _MOST_CANDIDATES)
    back, values = _back(reading, count, opset_of(proto))
    values, nodes = values | structure.constants(proto.graph), list(proto.graph.node)
    front = _front(pixels.name, nodes, values, rule)
    links = [make_node("Identity", [each.name], f"out{place}") for place, each in enumerate(proto.graph.output)]
    frame = _frame(proto, [_declare(INPUT, TensorProto.UINT8, (1, height, width, 3))], count)
    wrapped = structure.rebuilt(frame, [*front, *nodes, *links, *back], values)
    classes = "class_scores" if _scores_each_class(reading) else "best_class"
    decoding = Decoding(starts_at=last_layers(wrapped.graph), boxes="xyxy", classes=classes, best_scores="best")
    return OnnxModel(wrapped, spec.replace(candidates=count), source, decoding)


def select(reading: Reading, outputs: Sequence[np.ndarray], source: str, count: int | None = None) -> list[Candidates]:
    """Read a foreign graph's outputs, whose first axis counts the pictures, and give each picture's best boxes."""
    names, count = [f"out{place}" for place in range(len(outputs))], count or min(reading.rows, _MOST_BEFORE_NMS)
    inputs = [
        _declare(name, TensorProto.FLOAT, (1, *each.shape[1:])) for name, each in zip(names, outputs, strict=True)
    ]
    versions = ModelProto(ir_version=IR_VERSION, opset_import=[onnx.helper.make_opsetid("", OPSET)])
    session = open_session(structure.rebuilt(_frame(versions, inputs, count), *_back(reading, count, OPSET)), source)
    feeds = ({name: each[None] for name, each in zip(names, row, strict=True)} for row in zip(*outputs, strict=True))
    return [Candidates(*(column[0] for column in session.run(None, feed))) for feed in feeds]


def _frame(like: ModelProto, inputs: list[onnx.ValueInfoProto], count: int) -> ModelProto:
    types = (TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT32)
    outputs = map(_declare, OUTPUTS, types, ((1, count, 4), (1, count), (1, count)))
    graph = onnx.GraphProto(input=inputs, output=outputs)
    return ModelProto(ir_version=like.ir_version, opset_import=like.opset_import, graph=graph)


def _front(pixels: str, nodes: list[NodeProto], values: dict[str, np.ndarray], rule: Normalisation) -> list[NodeProto]:
    """Colour order and scale go into the first convolutions' weights where they can, and then cost nothing."""
    mean, spread = (np.array(each, np.float32).reshape(1, 3, 1, 1) for each in (rule.mean, rule.spread))
    front = [
        make_node("Cast", [INPUT], "floats", to=TensorProto.FLOAT),
        make_node("Transpose", ["floats"], "planes", perm=[0, 3, 1, 2]),
    ]
    if mean.any():  # a bias would differ from it at the padded border
        values["mean"] = mean[:, ::-1]
        front.append(make_node("Sub", ["planes", "mean"], "centred"))
    order = slice(None, None, -1 if rule.colour == "rgb" else 1)  # between the frame's channels and the network's
    spread, readers = spread[:, ::-1], structure.consumers(nodes)[pixels]
    if all(
        node.op_type == "Conv" and np.shape(values.get(node.input[1], np.zeros(0)))[1:2] == (3,) for node in readers
    ):
        for conv in readers:
            values[conv.input[1]] = values[conv.input[1]][:, order] / spread
            conv.input[0] = front[-1].output[0]
        return front
    values |= {"to_rgb": np.array([2, 1, 0], np.int64), "spread": spread}
    if (spread != 1).any():
        front.append(make_node("Div", [front[-1].output[0], "spread"], "scaled"))
    if rule.colour == "rgb":
        front.append(make_node("Gather", [front[-1].output[0], "to_rgb"], "rgb", axis=1))
    return [*front, make_node("Identity", front[-1].output, pixels)]


def _scores_each_class(reading: Reading) -> bool:
    return "class_scores" in reading.nodes


def _back(reading: Reading, count: int, opset: int) -> tuple[list[NodeProto], dict[str, np.ndarray]]:
    """The nodes and their constants. Each box keeps its best class alone, as in most tools that models come from."""
    graph = onnx.parser.parse_graph(f"""back () => () {{
        {reading.nodes}
        {"best_class = ArgMax<axis = 2, keepdims = 0>(class_scores)" if _scores_each_class(reading) else ""}
        count = Constant<value = int64[1] {{{count}}}>()
        scores, places = TopK(best, count)
        {reshaped("place_column", "places", count, 1)}
        chosen = Concat<axis = 2>(place_column, place_column, place_column, place_column)
        boxes = GatherElements<axis = 1>(xyxy, chosen)
        chosen_class = GatherElements<axis = 1>(best_class, places)
        class_ids = Cast<to = {TensorProto.INT32}>(chosen_class)
    }}""")
    values = dict(reading.constants)
    for node in graph.node:
        node.name = f"select.{node.output[0]}"
        if node.op_type == "Constant":
            values[node.output[0]] = onnx.numpy_helper.to_array(structure.attribute(node, "value"))
        elif node.op_type == "ReduceMax" and opset > NEWEST_LOWERED:
            values["best_axes"] = np.array(structure.attribute(node, "axes"), np.int64)
            node.CopyFrom(make_node("ReduceMax", [node.input[0], "best_axes"], node.output[0], keepdims=0))
    return [node for node in graph.node if node.op_type != "Constant"], values
