"""Any ONNX file as a model to count, time or build. Its outputs are not read as detections."""

import onnx

from edgedet.data.text import naming
from edgedet.graph.cost import Cost, count_cost
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel
from edgedet.importing import simplify
from edgedet.spec import GraphInput, UnimportedSpec


def cost_of(model: OnnxGraph) -> Cost:
    """Count any graph. In another tool's, shapes may be known only once its constants are computed."""
    with naming(model.source):
        return count_cost(model.proto if isinstance(model, OnnxModel) else simplify.folded(model.proto, model.source))


def wrap_unimported(proto: onnx.ModelProto, size_wh: tuple[int, int] | None, source: str) -> OnnxGraph:
    """Fix the graph's input shapes, and describe them."""
    fixed = simplify.with_fixed_shapes(proto, size_wh, source)
    inputs = [
        GraphInput(
            name=each.name,
            shape=simplify.dims_of(each),
            dtype=onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type).name,
        )
        for each in fixed.graph.input
    ]
    images = [each.shape[1:3] if each.shape[3] == 3 else each.shape[2:] for each in inputs if len(each.shape) == 4]
    height, width = images[0] if images else (1, 1)
    stored = {tensor.data_type for tensor in fixed.graph.initializer}
    is_quantised = any("Quantize" in node.op_type for node in fixed.graph.node)
    spec = UnimportedSpec(
        inputs=tuple(inputs),
        input_wh=(width, height),
        precision="int8" if is_quantised else "fp16" if onnx.TensorProto.FLOAT16 in stored else "fp32",
    )
    return OnnxGraph(fixed, spec, source)
