"""Runs an ONNX model in OpenVINO, on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from queue import SimpleQueue
from typing import Any

import numpy as np

from edgedet.backends.base import Candidates, LayerTime, Runner, Tensors
from edgedet.backends.openvino.byte_copies import copy_as_uint8
from edgedet.backends.openvino.first_layers import speed_up_first_layers
from edgedet.backends.openvino.library import compile_graph, import_openvino
from edgedet.backends.openvino.splits import remove_rejoined_splits
from edgedet.backends.selection import split_off_selection
from edgedet.devices.cpu import usable_cores
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel

_PRECISIONS = {"u8": "int8", "i8": "int8", "f32": "fp32"}
_MOST_STREAMS = 16


class OpenVinoRunner(Runner):
    name = "openvino"
    caps_candidates = False

    def __init__(self, model: OnnxGraph) -> None:
        self.spec, self._source, self._proto = model.spec, model.source, model.proto
        if isinstance(model, OnnxModel):
            proto, self._select = split_off_selection(model)
            proto = speed_up_first_layers(proto)
            self._proto = remove_rejoined_splits(copy_as_uint8(proto)) if self.spec.precision == "int8" else proto
        self.version = import_openvino().__version__.partition("-")[0]
        self._outputs = [each.name for each in self._proto.graph.output]
        self.streams = min(usable_cores(), _MOST_STREAMS)
        self._for_latency = self._requests(1)

    def _requests(self, count: int, **settings: str) -> SimpleQueue:
        compiled, idle = compile_graph(self._proto, self._source, **settings), SimpleQueue[Any]()
        for _ in range(count):
            idle.put(compiled.create_infer_request())
        return idle

    @cached_property
    def _for_throughput(self) -> SimpleQueue:
        if self.streams == 1:
            return self._for_latency
        return self._requests(self.streams, PERFORMANCE_HINT="THROUGHPUT", NUM_STREAMS=str(self.streams))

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
        with self._idle_request() as request:
            outputs = request.infer(pixels, share_inputs=True, share_outputs=True).to_tuple()
            return [self._select([each[image] for each in outputs], min_score) for image in range(len(pixels))]

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        compiled = compile_graph(self._proto, self._source, PERF_COUNT="YES")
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
