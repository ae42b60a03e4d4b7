"""Runs an ONNX model in OpenVINO, on the CPU."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from edgedet.backends.base import Candidates, LayerTime, Runner, Tensors
from edgedet.backends.openvino.compiler import compile_graph, export_compiled, import_compiled, import_openvino
from edgedet.backends.selection import Selection
from edgedet.checkpoint import read_tensors
from edgedet.devices.cpu import usable_cores
from edgedet.errors import EdgedetError
from edgedet.spec import ModelSpec, Spec

if TYPE_CHECKING:
    from edgedet.graph.onnx_file import OnnxGraph

_PRECISIONS = {"u8": "int8", "i8": "int8", "f32": "fp32"}
_MOST_STREAMS = 16


class OpenVinoRunner(Runner):
    name = "openvino"
    caps_candidates = False

    def __init__(self, compiled: Any, spec: Spec, outputs: list[str], selection: Selection | None) -> None:
        self.spec, self._compiled, self._outputs, self._selection = spec, compiled, outputs, selection
        self.version = import_openvino().__version__.partition("-")[0]
        self.streams = min(usable_cores(), _MOST_STREAMS)
        self._for_latency = _requests(compiled, 1)

    @classmethod
    def of(cls, model: "OnnxGraph") -> "OpenVinoRunner":
        from edgedet.backends.openvino.lowering import lower

        proto, selection = lower(model)
        return cls(
            compile_graph(proto, model.source), model.spec, [each.name for each in proto.graph.output], selection
        )

    def to_bytes(self) -> bytes:
        """The compiled detector, which only this OpenVINO on this kind of CPU can read."""
        selection = self._selection
        assert selection
        arrays = {"compiled": np.frombuffer(self._exported, np.uint8)}
        arrays |= {} if selection.anchors is None else {"anchors": selection.anchors}
        facts = [self._outputs, selection.takes_logits, selection.transposed, _checksum(arrays)]
        return safetensors.numpy.save(arrays, {"spec": self.spec.model_dump_json(), "facts": json.dumps(facts)})

    @classmethod
    def read(cls, path: Path) -> "OpenVinoRunner":
        arrays, metadata = read_tensors(path)
        spec, (outputs, *reading, checksum) = ModelSpec.from_json(metadata["spec"], path), json.loads(metadata["facts"])
        if checksum != _checksum(arrays):
            raise EdgedetError(f"{path} is damaged.")
        selection = Selection(spec, arrays.get("anchors"), *reading)
        exported = arrays["compiled"].tobytes()
        runner = cls(import_compiled(exported), spec, outputs, selection)
        runner._exported = exported  # a model that was imported does not export itself correctly
        return runner

    @cached_property
    def _exported(self) -> bytes:
        return export_compiled(self._compiled)

    @cached_property
    def _for_throughput(self) -> SimpleQueue:
        if self.streams == 1:
            return self._for_latency
        settings = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": str(self.streams)}
        return _requests(import_compiled(self._exported, **settings), self.streams)

    @contextmanager
    def _idle_request(self) -> Iterator[Any]:
        idle = self._for_throughput if self.in_parallel else self._for_latency
        request = idle.get()
        try:
            yield request
        finally:
            idle.put(request)

    def execute(self, inputs: Tensors) -> Tensors:
        with self._idle_request() as request:
            return dict(zip(self._outputs, request.infer(inputs, share_inputs=True).to_tuple(), strict=True))

    def candidates(self, pixels: np.ndarray, min_score: float) -> list[Candidates]:
        assert self._selection
        with self._idle_request() as request:
            outputs = request.infer(pixels, share_inputs=True, share_outputs=True).to_tuple()
            return [self._selection([each[image] for each in outputs], min_score) for image in range(len(pixels))]

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        compiled = import_compiled(self._exported, PERF_COUNT="YES")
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


def _requests(compiled: Any, count: int) -> SimpleQueue:
    idle = SimpleQueue[Any]()
    for _ in range(count):
        idle.put(compiled.create_infer_request())
    return idle


def _checksum(arrays: dict[str, np.ndarray]) -> list[int]:
    return [zlib.crc32(arrays[name].data) for name in sorted(arrays)]
