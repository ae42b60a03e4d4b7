from dataclasses import replace

import numpy as np
import onnx
import pytest

from edgedet.backends.cpu_int8 import cpu_dialect
from edgedet.errors import CheckFailedError
from edgedet.graph import structure
from edgedet.graph.cost import count_cost
from edgedet.graph.decoding import HEAD_OUTPUTS, locate_decoding
from edgedet.graph.fp16 import to_fp16
from edgedet.quantise.calibration_set import CalibrationSet, read_calibration_set
from edgedet.quantise.fp16 import check_fp16
from edgedet.quantise.int8 import quantise
from edgedet.spec import INPUT, OUTPUTS
from tests.support import PHOTOS

SAMPLES = CalibrationSet(list(PHOTOS.values()), list(PHOTOS.values()))


def checked_cpu_int8(model, images):
    dialect = cpu_dialect(seven_bits=False)
    calibration, check = quantise(model, images, dialect)
    return calibration.plan(model, dialect).graph, check


def checked_fp16(model, images):
    return to_fp16(model), check_fp16(model, images)


def decoding(graph):
    before = {node.output[0] for node in structure.ancestors(graph, HEAD_OUTPUTS)}
    return [node for node in graph.node if node.output[0] not in before]


def anonymous(model):
    proto, names = model.copy(), {name: name for name in ("", INPUT, *OUTPUTS, *HEAD_OUTPUTS)}
    for tensor in proto.graph.initializer:
        tensor.name = names.setdefault(tensor.name, f"t{len(names)}")
    for node in proto.graph.node:
        node.name = ""
        for tensors in (node.input, node.output):
            tensors[:] = [names.setdefault(name, f"t{len(names)}") for name in tensors]
    return replace(model, proto=proto, decoding=locate_decoding(proto.graph))


@pytest.mark.parametrize("lower", [checked_fp16, checked_cpu_int8])
def test_decoding_stays_fp32_whatever_the_nodes_are_called(shipped_model, lower):
    model = anonymous(shipped_model)
    lowered, agreement = lower(model, SAMPLES)
    onnx.checker.check_model(lowered.proto, full_check=True)
    assert agreement.detections > 0
    assert decoding(lowered.proto.graph) == decoding(model.proto.graph)
    types = {
        t.name: t.type.tensor_type.elem_type for t in onnx.shape_inference.infer_shapes(lowered.proto).graph.value_info
    }
    assert [types[name] for name in HEAD_OUTPUTS] == [onnx.TensorProto.FLOAT] * 2
    assert lowered.proto.ByteSize() < 0.55 * model.proto.ByteSize()
    assert count_cost(lowered.proto) == count_cost(model.proto)


def test_an_activation_that_overflows_fp16_is_refused(shipped_model):
    """Scaling one layer up and the next down changes nothing in FP32."""
    proto, values = shipped_model.copy(), structure.constants(shipped_model.proto.graph)
    convs = {node.name: node for node in proto.graph.node}
    scaled_up = [name for layer in ("backbone.18.project", "auxiliary.8.project") for name in convs[layer].input[1:]]
    gain = np.float32(60_000 / max(np.abs(values[name]).max() for name in scaled_up))
    values |= {name: values[name] * gain for name in scaled_up}
    values |= {
        name: values[name] / gain for name in (convs[each].input[1] for each in ("backbone.19", "auxiliary.9.expand"))
    }
    model = replace(shipped_model, proto=structure.rebuilt(proto, proto.graph.node, values), source="big.onnx")
    with pytest.raises(CheckFailedError, match=r"big\.onnx in FP16 differs"):
        checked_fp16(model, SAMPLES)


def test_a_data_set_calibrates_on_train_and_checks_on_val(squares):
    images = read_calibration_set(squares, trained=True)
    assert [{path.name.split("-")[0] for path in part} for part in (images.calibrate, images.check)] == [
        {"train"},
        {"val"},
    ]


def test_a_folder_is_checked_on_images_it_was_not_calibrated_on(squares):
    images = read_calibration_set(squares / "JPEGImages", trained=True)
    assert images.check and images.calibrate and not set(images.check) & set(images.calibrate)
