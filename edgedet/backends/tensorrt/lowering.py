"""Writes a graph in the form that one TensorRT release takes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from edgedet.backends.base import BuildJob
from edgedet.backends.tensorrt.int8 import dynamic_ranges, with_fp16_between
from edgedet.backends.tensorrt.outputs import UNDECODED_OUTPUTS
from edgedet.backends.tensorrt.releases import TensorRT
from edgedet.errors import EdgedetError
from edgedet.graph import fp16, structure
from edgedet.graph.batch import with_batch
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel, opset_of
from edgedet.graph.opsets import first_opset
from edgedet.spec import OUTPUTS


@dataclass(frozen=True)
class Lowered:
    graph: OnnxGraph
    flags: tuple[str, ...] = ()
    """Of fp16 and int8, what a builder that is not typed may use."""
    pinned: tuple[str, ...] = ()
    """Layers that must stay FP32 whatever the flags allow."""
    dynamic_ranges: dict[str, float] = field(default_factory=dict)
    input_dtype: str = "uint8"
    host_anchors: np.ndarray | None = None

    def settings(self, dla_core: int | None) -> dict[str, Any]:
        """What a builder is told, but for its workspace."""
        return {"flags": self.flags, "pinned": self.pinned, "dynamic_ranges": self.dynamic_ranges, "dla_core": dla_core}


def lower(job: BuildJob, tensorrt: TensorRT, *, fast_fp16: bool) -> Lowered:
    lowered = _in_precision(job, tensorrt, fast_fp16)
    graph = with_batch(lowered.graph, job.batch)
    if "fp16" in lowered.flags:
        if not tensorrt.pins_layers and isinstance(graph, OnnxModel) and graph.decoding.anchors:
            # This trtexec would decode in FP16, so the host decodes.
            lowered = replace(lowered, host_anchors=structure.constant(graph.proto.graph, graph.decoding.anchors))
            graph = _without_box_decoding(graph)
        else:
            lowered = replace(lowered, pinned=_decoding_nodes(graph))
    if not tensorrt.takes_uint8 and isinstance(graph, OnnxModel):
        graph, lowered = _with_float_input(graph), replace(lowered, input_dtype="float32")
    onnx.checker.check_model(graph.proto)
    require_portable(graph, tensorrt)
    return replace(lowered, graph=graph.with_proto(graph.proto, precision=job.precision))


def _in_precision(job: BuildJob, tensorrt: TensorRT, fast_fp16: bool) -> Lowered:
    if job.precision == "fp16":
        return Lowered(fp16.to_fp16(job.model)) if tensorrt.is_typed else Lowered(job.model, ("fp16",))
    if not (int8 := job.int8):
        return Lowered(job.model)
    if tensorrt.is_typed:
        return Lowered(with_fp16_between(int8.graph) if fast_fp16 else int8.graph)
    flags = ("int8", "fp16") if fast_fp16 else ("int8",)
    if job.dla_core is not None:
        return Lowered(int8.rounded, flags, dynamic_ranges=dynamic_ranges(int8.layers, int8.ranges))
    return Lowered(int8.graph, flags)


def _decoding_nodes(model: OnnxGraph) -> tuple[str, ...]:
    """The names of the nodes after the body that give one FP32 tensor."""
    floats = structure.floats(model.proto) - {node.output[0] for node in model.body()}
    return tuple(node.name for node in model.proto.graph.node if len(node.output) == 1 and node.output[0] in floats)


def _without_box_decoding(model: OnnxModel) -> OnnxModel:
    """Make the graph give each chosen box's offsets and anchor, in place of its corners."""
    proto = model.copy()
    readers = structure.consumers(proto.graph.node)
    (anchors,), (offsets,) = (
        [node for node in readers[str(name)] if node.op_type.startswith("Gather")]
        for name in (model.decoding.anchors, model.decoding.boxes)
    )
    nodes = [
        *proto.graph.node,
        structure.make_node("Identity", offsets.output, UNDECODED_OUTPUTS[0]),
        structure.make_node("Cast", anchors.input[1:], UNDECODED_OUTPUTS[1], to=TensorProto.INT32),
    ]
    shape = structure.shapes(proto)[OUTPUTS[1]]
    proto.graph.output[0].name = UNDECODED_OUTPUTS[0]
    proto.graph.output.append(onnx.helper.make_tensor_value_info(UNDECODED_OUTPUTS[1], TensorProto.INT32, shape))
    return model.with_proto(structure.rebuilt(proto, nodes, structure.constants(proto.graph)))


def _with_float_input(model: OnnxModel) -> OnnxModel:
    """Make the graph take the same pixels, from 0 to 255, as FP32."""
    proto = model.copy()
    (image,) = proto.graph.input
    image.type.tensor_type.elem_type = TensorProto.FLOAT
    casts = {node.output[0] for node in proto.graph.node if node.op_type == "Cast" and node.input[0] == image.name}
    for node in proto.graph.node:
        node.input[:] = [image.name if name in casts else name for name in node.input]
    return model.with_proto(structure.rebuilt(proto, proto.graph.node, structure.constants(proto.graph)))


def require_portable(model: OnnxGraph, tensorrt: TensorRT) -> None:
    if faults := portability_faults(model, tensorrt):
        raise EdgedetError(f"{tensorrt} cannot build {model.source}: {'; '.join(faults)}.")


def portability_faults(model: OnnxGraph, tensorrt: TensorRT) -> list[str]:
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
