"""One precision decision, in the dialect of one TensorRT release."""

from dataclasses import dataclass, field, replace

import numpy as np
import onnx

from edgedet import catalog
from edgedet.devices.tensorrt import TensorRT
from edgedet.engines.calibration_set import CalibrationSet
from edgedet.engines.int8 import TENSORRT, quantise
from edgedet.engines.precision import checked_fp16, require_fp16_range
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.graph import portability, structure
from edgedet.graph.int8_tensorrt import dynamic_ranges, with_fp16_between
from edgedet.graph.onnx_file import OnnxModel, opset_of
from edgedet.graph.opsets import first_opset
from edgedet.runtime.agreement import Agreement


@dataclass(frozen=True)
class Lowered:
    graph: OnnxModel
    check: Agreement | None = None
    flags: tuple[str, ...] = ()
    """Of fp16 and int8, what a builder that is not typed may use."""
    pinned: tuple[str, ...] = ()
    """Layers that must stay FP32 whatever the flags allow."""
    dynamic_ranges: dict[str, float] = field(default_factory=dict)
    input_dtype: str = "uint8"
    host_anchors: np.ndarray | None = None


def lower(
    model: OnnxModel, request: BuildRequest, images: CalibrationSet, tensorrt: TensorRT, *, fast_fp16: bool
) -> Lowered:
    require_portable(model, tensorrt)  # before any time goes into calibration
    lowered = _in_precision(model, request, images, tensorrt, fast_fp16)
    graph = portability.with_batch(lowered.graph, request.batch)
    if "fp16" in lowered.flags and (tensorrt.pins_layers or not catalog.is_ours(model.spec)):
        lowered = replace(lowered, pinned=tuple(portability.decoding_nodes(graph)))
    elif "fp16" in lowered.flags:  # this trtexec would decode in FP16, so the host decodes
        graph, anchors = portability.without_decoding(graph)
        lowered = replace(lowered, host_anchors=anchors)
    if not tensorrt.takes_uint8 and not model.spec.foreign_inputs:
        graph, lowered = portability.with_float_input(graph), replace(lowered, input_dtype="float32")
    onnx.checker.check_model(graph.proto)
    require_portable(graph, tensorrt)
    return replace(lowered, graph=OnnxModel(graph.proto, graph.spec.replace(precision=request.precision), graph.source))


def _in_precision(
    model: OnnxModel, request: BuildRequest, images: CalibrationSet, tensorrt: TensorRT, fast_fp16: bool
) -> Lowered:
    if request.precision == "fp32":
        return Lowered(model)
    if request.precision == "fp16":
        halved, check = checked_fp16(model, images)
        return Lowered(halved, check) if tensorrt.is_typed else Lowered(model, check, ("fp16",))
    if fast_fp16:
        require_fp16_range(model, images)
    decision, check = quantise(model, request, images, TENSORRT)
    quantised = decision.graph
    if tensorrt.is_typed:
        return Lowered(with_fp16_between(quantised) if fast_fp16 else quantised, check)
    flags = ("int8", "fp16") if fast_fp16 else ("int8",)
    if request.dla_core is not None:
        return Lowered(
            decision.rounded, check, flags, dynamic_ranges=dynamic_ranges(decision.layers, decision.shared_ranges)
        )
    return Lowered(quantised, check, flags)


def require_portable(model: OnnxModel, tensorrt: TensorRT) -> None:
    if faults := portability_faults(model, tensorrt):
        raise EdgedetError(f"{tensorrt} cannot build {model.source}: {'; '.join(faults)}.")


def portability_faults(model: OnnxModel, tensorrt: TensorRT) -> list[str]:
    graph, faults = model.proto.graph, []
    if (opset := opset_of(model.proto)) > tensorrt.newest_opset:
        faults.append(f"it has opset {opset}, and the newest it takes is {tensorrt.newest_opset}")
    operators = sorted({node.op_type for node in graph.node})
    if missing := [op for op in operators if not tensorrt.has_operator(op) or first_opset(op) > tensorrt.newest_opset]:
        faults.append(f"it needs a newer TensorRT for the operator {', '.join(missing)}")
    values = structure.constants(graph)
    counts = [values[node.input[1]].item() for node in graph.node if node.op_type == "TopK" and node.input[1] in values]
    if max(counts, default=0) > tensorrt.largest_top_k:
        faults.append(f"the graph keeps the best {max(counts)} boxes, and its TopK stops at {tensorrt.largest_top_k}")
    return faults
