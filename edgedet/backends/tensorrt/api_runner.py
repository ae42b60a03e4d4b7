"""Runs a TensorRT engine in this process: buffers allocated once, one stream, and a CUDA graph for each frame."""

import logging
import threading
from collections import defaultdict, deque
from types import ModuleType
from typing import Any

import numpy as np

from edgedet.backends.base import LayerTime, Runner, Tensors
from edgedet.backends.tensorrt.outputs import decoded, layer_times
from edgedet.backends.tensorrt.plan import Plan
from edgedet.backends.tensorrt.releases import import_tensorrt
from edgedet.devices.cuda import Buffer, Gpu
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

# trt.nptype is broken by newer NumPy.
_DTYPES = {
    "FLOAT": np.float32,
    "HALF": np.float16,
    "INT32": np.int32,
    "INT64": np.int64,
    "UINT8": np.uint8,
    "INT8": np.int8,
    "BOOL": np.bool_,
}
_loggers: dict[ModuleType, Any] = {}
recent_errors = deque[str](maxlen=50)
"""What TensorRT last logged."""


def tensorrt_logger(trt: ModuleType) -> Any:
    """The process's one logger. TensorRT keeps using the first that it is given, so that must stay alive."""
    if trt not in _loggers:

        class Logger(trt.ILogger):  # type: ignore[name-defined]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(trt.ILogger.ERROR):
                    recent_errors.append(message)
                    log.error("TensorRT: %s", message)

        _loggers[trt] = Logger()
    return _loggers[trt]


class TensorRTRunner(Runner):
    def __init__(self, engine: Plan) -> None:
        self._lock = threading.Lock()
        self._runtime = self._engine = self._context = None
        self._buffers: dict[str, Buffer] = {}
        self._sidecar, self.spec = engine.sidecar, engine.sidecar.spec
        self._inputs = [each.name for each in self.spec.inputs]
        self._gpu = Gpu()  # before any TensorRT object, some of which crash where there is no GPU
        self._trt, tensorrt = import_tensorrt(engine.sidecar.runtime)
        engine.require_fit(tensorrt, self._gpu.name, self._gpu.sm)
        self.name, self.version, self.gpu, self.sm = tensorrt.runtime, tensorrt.version, self._gpu.name, self._gpu.sm
        try:
            self._gpu.open()
            with self._gpu.current():
                self._load(engine)
        except BaseException:
            self.close()
            raise

    def _load(self, engine: Plan) -> None:
        self._runtime = runtime = self._trt.Runtime(tensorrt_logger(self._trt))
        if engine.sidecar.dla_core is not None:
            runtime.DLA_core = engine.sidecar.dla_core
        self._engine = loaded = runtime.deserialize_cuda_engine(engine.content)
        self._context = context = None if loaded is None else loaded.create_execution_context()
        if context is None:
            raise engine.refusal("could not be loaded by TensorRT, whose messages are above")
        for name in map(loaded.get_tensor_name, range(loaded.num_io_tensors)):
            shape, dtype = tuple(loaded.get_tensor_shape(name)), _DTYPES[loaded.get_tensor_dtype(name).name]
            self._buffers[name] = self._gpu.allocate(shape, dtype)
            context.set_tensor_address(name, self._buffers[name].device)
        self._outputs = {name: buffer for name, buffer in self._buffers.items() if name not in self._inputs}
        with self._gpu.timed():  # TensorRT's first run allocates, which a capture may not
            self._enqueue()
        self._replay = self._gpu.record(self._enqueue)
        if not self._replay:
            log.info("This engine cannot be captured as a CUDA graph, so its layers are launched one by one.")

    def _enqueue(self) -> None:
        for name in self._inputs:
            self._gpu.upload(self._buffers[name])
        if not (self._context and self._context.execute_async_v3(self._gpu.stream)):
            raise EdgedetError("TensorRT could not run the engine; its messages are above.")
        for buffer in self._outputs.values():
            self._gpu.download(buffer)

    def execute(self, inputs: Tensors) -> Tensors:
        with self._lock:
            if not self._buffers:
                raise EdgedetError("This engine is closed.")
            for name, values in inputs.items():
                np.copyto(self._buffers[name].host, values)
            with self._gpu.current(), self._gpu.timed():
                (self._replay or self._enqueue)()
            return decoded({name: buffer.host.copy() for name, buffer in self._outputs.items()}, self._sidecar)

    def last_gpu_ms(self) -> float:
        return self._gpu.last_ms()

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        trt, totals = self._trt, defaultdict[str, float](float)

        class Profiler(trt.IProfiler):  # type: ignore[name-defined]
            def report_layer_time(self, layer_name: str, ms: float) -> None:
                totals[layer_name] += ms / runs

        self.execute(inputs)
        with self._lock, self._gpu.current():
            assert self._engine
            context = self._engine.create_execution_context()  # one of its own: a profiler cannot be taken off again
            context.profiler = profiler = Profiler()  # noqa: F841  (it must outlive the runs)
            for _ in range(runs):
                context.execute_v2([buffer.device for buffer in self._buffers.values()])
            del context
        return layer_times(totals, self.inspect())

    def inspect(self) -> str:
        assert self._engine
        with self._gpu.current():
            return self._engine.create_engine_inspector().get_engine_information(self._trt.LayerInformationFormat.JSON)

    def close(self) -> None:
        with self._lock:
            self._buffers, self._outputs, self._replay = {}, {}, None
            if self._runtime is not None:
                with self._gpu.current():  # each must go before the one that made it
                    self._context = None
                    self._engine = None
                    self._runtime = None
            self._gpu.close()
