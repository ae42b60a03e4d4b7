"""One graph that OpenVINO compiled, with its requests for the least latency and for the most throughput."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from edgedet.backends.base import LayerTime, Tensors
from edgedet.backends.openvino.compiler import import_compiled
from edgedet.devices.cpu import usable_cores

_PRECISIONS = {"u8": "int8", "i8": "int8", "f32": "fp32"}
_MOST_STREAMS = 16
# Pinned, the streams of two graphs would wait for the same core.
_FOR_THROUGHPUT = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": "NO"}


def stream_count() -> int:
    return min(usable_cores(), _MOST_STREAMS)


class CompiledGraph:
    def __init__(self, source: bytes | Callable[[], bytes]) -> None:
        """`source` is what `compile_graph` gave, or a function that calls it. Nothing is loaded until needed."""
        self._source, self._streams, self._loading = source, stream_count(), threading.RLock()
        self._idle: dict[int, SimpleQueue] = {}

    def exported(self) -> bytes:
        with self._loading:
            if callable(self._source):
                self._source = self._source()
            return self._source

    def load(self, *, in_parallel: bool) -> SimpleQueue:
        """The idle requests of this mode, which are made on first use."""
        streams = self._streams if in_parallel else 1
        with self._loading:
            if streams not in self._idle:
                settings = {**_FOR_THROUGHPUT, "NUM_STREAMS": str(streams)} if streams > 1 else {}
                self._idle[streams] = _requests(import_compiled(self.exported(), **settings), streams)
            return self._idle[streams]

    @contextmanager
    def idle_request(self, *, in_parallel: bool) -> Iterator[Any]:
        idle = self.load(in_parallel=in_parallel)
        request = idle.get()
        try:
            yield request
        finally:
            idle.put(request)

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        compiled = import_compiled(self.exported(), PERF_COUNT="YES")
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
