"""Puts edgedet's input in front of a foreign graph, and its choice of the best boxes behind it."""

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto

from edgedet.graph import structure
from edgedet.graph.assembly import fold_constants
from edgedet.graph.onnx_file import IR_VERSION, OPSET
from edgedet.graph.structure import make_node
from edgedet.importing.layouts.layout import Reading
from edgedet.importing.statements import Normalisation
from edgedet.spec import INPUT, OUTPUTS

_declare = onnx.helper.make_tensor_value_info
_MOST_CANDIDATES = 300  # as many as Ultralytics keeps after NMS
_MOST_BEFORE_NMS = 1000  # TensorRT 8.2's TopK stops at 1024


def wrap(proto: ModelProto, normalisation: Normalisation, reading: Reading, *, needs_nms: bool) -> ModelProto:
    """`proto` is at opset 17 or earlier, with one input of a fixed size."""
    (pixels,) = proto.graph.input
    _, _, height, width = (dim.dim_value for dim in pixels.type.tensor_type.shape.dim)
    values, nodes = structure.constants(proto.graph), list(proto.graph.node)
    count = min(reading.rows, _MOST_BEFORE_NMS if needs_nms else _MOST_CANDIDATES)
    front = _front(pixels.name, nodes, values, normalisation)
    links = [make_node("Identity", [each.name], f"out{place}") for place, each in enumerate(proto.graph.output)]
    frame = _frame(proto, [_declare(INPUT, TensorProto.UINT8, (1, height, width, 3))], count)
    return fold_constants(structure.rebuilt(frame, [*front, *nodes, *links, *_back(reading, count)], values), {})


def selection(reading: Reading, outputs: dict[str, np.ndarray], count: int) -> ModelProto:
    """The choice of the best boxes alone, from outputs like these."""
    inputs = [_declare(name, TensorProto.FLOAT, each.shape) for name, each in outputs.items()]
    versions = ModelProto(ir_version=IR_VERSION, opset_import=[onnx.helper.make_opsetid("", OPSET)])
    return structure.rebuilt(_frame(versions, inputs, count), _back(reading, count), {})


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
    readers = structure.consumers(nodes)[pixels]
    if all(
        node.op_type == "Conv" and np.shape(values.get(node.input[1], np.zeros(0)))[1:2] == (3,) for node in readers
    ):
        for conv in readers:
            values[conv.input[1]] = (values[conv.input[1]] / spread)[:, ::-1]
            conv.input[0] = front[-1].output[0]
        return front
    values |= {"to_rgb": np.array([2, 1, 0], np.int64), "spread": spread}
    rgb = make_node("Gather", [front[-1].output[0], "to_rgb"], "rgb", axis=1)
    return [*front, rgb, make_node("Div", ["rgb", "spread"], pixels)]


def _back(reading: Reading, count: int) -> list[NodeProto]:
    """Each box keeps its best class alone, as in the tools that these models come from."""
    per_class = "class_scores" in reading.nodes
    chosen_class = (
        """chosen_scores = Gather<axis = 1>(class_scores, chosen)
        chosen_class = ArgMax<axis = 2, keepdims = 0>(chosen_scores)"""
        if per_class
        else "chosen_class = Gather<axis = 1>(best_class, chosen)"
    )
    graph = onnx.parser.parse_graph(f"""back () => () {{
        {reading.nodes}
        count = Constant<value = int64[1] {{{count}}}>()
        scores, places = TopK(best, count)
        chosen = Reshape(places, count)
        boxes = Gather<axis = 1>(xyxy, chosen)
        {chosen_class}
        class_ids = Cast<to = {TensorProto.INT32}>(chosen_class)
    }}""")
    for node in graph.node:
        node.name = f"select.{node.output[0]}"
    return list(graph.node)
