"""Any ONNX file as a model to count, time or build. Its outputs are not read as detections."""

import onnx

from edgedet.data.text import naming
from edgedet.graph import foreign
from edgedet.graph.cost import Cost, count_cost
from edgedet.graph.onnx_file import OnnxModel
from edgedet.spec import GraphInput, ModelSpec


def cost_of(model: OnnxModel) -> Cost:
    """A foreign graph's shapes may be known only once its constants are worked out."""
    with naming(model.source):
        return count_cost(foreign.folded(model.proto, model.source) if model.spec.foreign_inputs else model.proto)


def as_it_is(proto: onnx.ModelProto, size_wh: tuple[int, int] | None, source: str) -> OnnxModel:
    fixed = foreign.with_fixed_shapes(proto, size_wh, source)
    inputs = [
        GraphInput(
            name=each.name,
            shape=foreign.dims_of(each),
            dtype=onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type).name,
        )
        for each in fixed.graph.input
    ]
    images = [each.shape[1:3] if each.shape[3] == 3 else each.shape[2:] for each in inputs if len(each.shape) == 4]
    height, width = images[0] if images else (1, 1)
    stored = {tensor.data_type for tensor in fixed.graph.initializer}
    is_quantised = any("Quantize" in node.op_type for node in fixed.graph.node)
    spec = ModelSpec(
        architecture="foreign",
        foreign_inputs=tuple(inputs),
        classes=("unknown",),
        input_wh=(width, height),
        anchors=(),
        candidates=1,
        nms_iou=1,
        precision="int8" if is_quantised else "fp16" if onnx.TensorProto.FLOAT16 in stored else "fp32",
    )
    return OnnxModel(fixed, spec, source)
