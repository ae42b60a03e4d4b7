from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from edgedet import EdgedetError, catalog
from edgedet.backends.tensorrt.int8 import DIALECT
from edgedet.backends.tensorrt.lowering import portability_faults, require_portable
from edgedet.backends.tensorrt.releases import TensorRT
from edgedet.devices.profiles import profiles
from edgedet.export.from_torch import convert
from edgedet.graph import structure
from edgedet.graph.int8_layers import find_layers, tensors_of
from edgedet.graph.shipped import load_shipped
from edgedet.nets.weights import untrained_network
from edgedet.quantise.calibration_set import read_calibration_set
from edgedet.quantise.int8 import quantise_untrained
from tests.doubles.plans import build_fault
from tests.support import small_spec


def small(name, **changes):
    return convert(untrained_network(small_spec(name, **changes)), name)


@pytest.mark.parametrize("weights", catalog.shipped_weights().values(), ids=catalog.shipped_weights())
def test_the_shipped_models_pass_every_profiles_checks(weights):
    model = load_shipped(weights)
    for profile in profiles().values():
        assert portability_faults(model, TensorRT.named(profile.tensorrt)) == []


def test_the_body_of_edgedet_n_has_only_what_a_dla_takes():
    body = load_shipped(catalog.shipped_weights()["edgedet-n-voc"]).body()
    assert {node.op_type for node in body[2:]} <= {"Conv", "Clip", "Relu", "Add", "Resize"}


def test_tensorrt_8_has_the_operators_that_its_parser_has():
    old, newer = TensorRT.named("8.2.1"), TensorRT.named("8.5.2")
    always = ("Mean", "ReduceL1", "ReduceSumSquare", "LpNormalization", "Selu", "Softsign", "Tan", "Atan", "LRN")
    assert all(map(old.has_operator, always))
    assert all(newer.has_operator(each) and not old.has_operator(each) for each in ("OneHot", "Xor"))


@pytest.mark.parametrize("skip", ["Conv", "Softmax"], ids=["as in a pyramid", "as in YOLO11's attention"])
def test_a_grouped_convolution_never_fuses_with_an_add(skip):
    weights = {"full": np.ones((8, 8, 1, 1), "float32"), "depthwise": np.ones((8, 1, 1, 1), "float32")}
    nodes = [
        structure.make_node("Conv", ["x", "full"], "stem"),
        structure.make_node(skip, ["stem", "full"][: 1 + (skip == "Conv")], "skip"),
        structure.make_node("Conv", ["stem", "depthwise"], "grouped", group=8),
        structure.make_node("Add", ["skip", "grouped"], "sum"),
        structure.make_node("Conv", ["sum", "full"], "y"),
    ]
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 8, 4, 4]) for name in "xy")
    proto = structure.rebuilt(onnx.helper.make_model(onnx.helper.make_graph([], "g", [x], [y])), nodes, weights)
    model = SimpleNamespace(proto=proto, body=lambda: nodes, copy=lambda: proto, with_proto=lambda new, **_: new)
    layers = [layer for layer in find_layers(model) if DIALECT.takes(layer)]
    lowered = DIALECT.lower(model, layers, dict.fromkeys(tensors_of(layers), (-1, 1)))
    assert build_fault(lowered.SerializeToString(), "8.5", "7.2") is None
    (add,) = [node for node in lowered.graph.node if node.op_type == "Add"]
    add.input[1] = "grouped"
    fused = structure.rebuilt(lowered, lowered.graph.node, structure.constants(lowered.graph)).SerializeToString()
    assert "Could not find any implementation" in build_fault(fused, "8.5", "7.2")
    assert build_fault(fused, "10.3", "8.7") is None


def test_limits_are_checked_before_any_build():
    model = small("mobilenetv2-ssd-300", candidates=1100, input_wh=(192, 192))
    assert portability_faults(model, TensorRT.named("8.5.2")) == []
    proto = model.copy()
    proto.opset_import[0].version = 17
    proto.graph.node[-1].op_type = "HardSwish"
    with pytest.raises(EdgedetError, match=r"TensorRT 8\.2\.1.*opset 17.*HardSwish.*1100 boxes.*1024"):
        require_portable(model.with_proto(proto), TensorRT.named("8.2.1"))


@pytest.mark.parametrize("name", ["dualnet-300", "fire-frd"])
def test_quantisation_is_placed_so_that_layers_fuse(name):
    model = small(name)
    quantised = (
        quantise_untrained(model, read_calibration_set(None, trained=False), DIALECT)[0].plan(model, DIALECT).graph
    )
    graph = quantised.proto.graph
    values, makers = structure.constants(graph), {node.output[0]: node for node in graph.node}
    readers = structure.consumers(graph.node)

    def made_by(tensor):
        return makers[tensor].op_type if tensor in makers else None

    def scale_of(tensor):
        return float(values[makers[tensor].input[1]])

    for node in quantised.body():
        if node.op_type in ("Clip", "Relu"):
            assert made_by(node.input[0]) == "Conv"
        if node.op_type == "Conv":
            assert values[node.input[2]].dtype == "float32"
        if node.op_type == "Add" and name == "dualnet-300":
            assert [made_by(each) for each in node.input].count("DequantizeLinear") >= 1
            assert all(len(readers[each]) == 1 for each in node.input if made_by(each) == "Conv")
        if node.op_type in ("Concat", "MaxPool") and made_by(node.input[0]) == "DequantizeLinear":
            (after,) = readers[node.output[0]]
            assert {scale_of(each) for each in node.input} == {scale_of(after.output[0])}
    convs = [node for node in graph.node if node.op_type == "Conv"]
    in_float = {node.name.split(".")[0] for node in convs if made_by(node.input[0]) != "DequantizeLinear"}
    assert in_float <= {"heads", "backbone", "auxiliary"}
    assert sum(made_by(node.input[0]) == "DequantizeLinear" for node in convs) >= 0.85 * len(convs)
