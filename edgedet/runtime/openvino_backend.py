"""Runs an ONNX model in OpenVINO, on the CPU."""

import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

import numpy as np
import onnx

from edgedet import catalog
from edgedet.errors import EdgedetError
from edgedet.graph.cpu_bytes import on_plain_bytes
from edgedet.graph.cpu_front import with_fast_front
from edgedet.graph.cpu_splits import without_rejoined_splits
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.overflow import adds_exactly
from edgedet.graph.portability import imported_without_selection, without_selection
from edgedet.runtime.backend import Backend, LayerTime, Tensors
from edgedet.runtime.frame import Candidates
from edgedet.runtime.selection import select, select_imported

# Left to itself it runs FP32 graphs in bf16 wherever the CPU can.
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
_PRECISIONS = {"u8": "int8", "i8": "int8", "f32": "fp32"}


@cache
def import_openvino() -> ModuleType:
    """Importing it reports to Intel, unless its telemetry package is missing; so for that moment, it is."""
    earlier = sys.modules.pop("openvino_telemetry", None)
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        import openvino
    except ImportError as error:
        raise EdgedetError(f"OpenVINO cannot be imported ({error}). Install it: pip install openvino") from error
    finally:
        del sys.modules["openvino_telemetry"]
        sys.modules.update({"openvino_telemetry": earlier} if earlier else {})
    return openvino


def _compiled(proto: onnx.ModelProto, source: str, **settings: str) -> Any:
    core = import_openvino().Core()
    try:
        return core.compile_model(core.read_model(proto.SerializeToString()), "CPU", _SETTINGS | settings)
    except RuntimeError as error:
        raise EdgedetError(f"OpenVINO cannot load {source}: {str(error).strip().splitlines()[-1]}") from error


@cache
def int8_is_exact() -> bool:
    return adds_exactly(lambda proto, pixels: _compiled(proto, "a probe")(pixels)[0])


class OpenVinoBackend(Backend):
    name = "openvino"

    def __init__(self, model: OnnxModel) -> None:
        if model.spec.precision == "int8" and not int8_is_exact():
            raise EdgedetError("This CPU has no VNNI, so OpenVINO's INT8 would overflow. Use --backend onnxruntime.")
        self.spec, self._source, self._lock = model.spec, model.source, threading.Lock()
        self._proto = model.proto if model.spec.foreign_inputs else self._rewritten(model.proto)
        self.version = import_openvino().__version__.partition("-")[0]
        self._request = _compiled(self._proto, model.source).create_infer_request()
        self._outputs = [each.name for each in self._proto.graph.output]

    def _rewritten(self, proto: onnx.ModelProto) -> onnx.ModelProto:
        """Sets how the host picks the boxes: the graph's own TopK would take an eighth of DualNet's frame."""
        self._select: Callable[..., Candidates]
        if catalog.is_ours(self.spec):
            proto, anchors = without_selection(proto)
            self._select = partial(select, anchors=anchors, spec=self.spec)
        else:
            proto, transposed = imported_without_selection(proto)
            self._select = partial(select_imported, transposed=transposed, count=self.spec.candidates)
        proto = with_fast_front(proto)
        return without_rejoined_splits(on_plain_bytes(proto)) if self.spec.precision == "int8" else proto

    def execute(self, inputs: Tensors) -> Tensors:
        with self._lock:
            outputs = self._request.infer(inputs, share_inputs=True)
        return dict(zip(self._outputs, outputs.to_tuple(), strict=True))

    def _candidates(self, pixels: np.ndarray, floor: float) -> list[Candidates]:
        with self._lock:
            outputs = self._request.infer(pixels, share_inputs=True, share_outputs=True).to_tuple()
            return [self._select(*(each[image] for each in outputs), floor=floor) for image in range(len(pixels))]

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        compiled = _compiled(self._proto, self._source, PERF_COUNT="YES")
        request = compiled.create_infer_request()
        for _ in range(runs):
            request.infer(inputs)
        facts = {
            node.get_friendly_name(): node.get_rt_info() for node in compiled.get_runtime_model().get_ordered_ops()
        }
        return [
            LayerTime(
                name=layer.node_name,
                made_of=facts[layer.node_name]["originalLayersNames"].astype(str),
                precision=_PRECISIONS.get(facts[layer.node_name]["runtimePrecision"].astype(str), "other"),
                ms=layer.real_time.total_seconds() * 1000,  # its mean over the runs
            )
            for layer in request.profiling_info
            if layer.node_name in facts
        ]
