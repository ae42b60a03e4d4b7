"""Runs an ONNX model on ONNX Runtime's CUDA or TensorRT provider, and never on its CPU provider in their place."""

import platform
import sys
import threading
import warnings
from typing import Any

from edgedet import install
from edgedet.backends.base import Runner, Tensors
from edgedet.backends.onnxruntime.session import import_onnxruntime, open_session
from edgedet.devices.cuda import Gpu
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxGraph

CUDA, TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"


def install_advice(sm: str | None, provider: str = CUDA) -> str:
    if platform.machine() == "aarch64" and sys.version_info < (3, 11):
        return "PyPI has no onnxruntime-gpu for JetPack 6. Leave out --backend, to use TensorRT."
    commands = install.ONNXRUNTIME_GPU_FOR_PASCAL if sm and float(sm) < 7.5 else install.ONNXRUNTIME_GPU
    commands += f"\n{install.TENSORRT_FOR_ONNXRUNTIME}" if provider == TENSORRT else ""
    return f"Install its GPU package, with the libraries that it needs:{install.shown(commands)}"


def has_cuda_provider() -> bool:
    """Whether ONNX Runtime was built with CUDA. Its libraries may still fail to load."""
    return CUDA in import_onnxruntime().get_available_providers()


class OnnxRuntimeGpuRunner(Runner):
    def __init__(self, model: OnnxGraph, provider: str) -> None:
        self.spec, self.name, self._lock = model.spec, f"onnxruntime ({provider})", threading.Lock()
        self._gpu = Gpu()
        self._gpu.open()
        self.gpu = self._gpu.name
        try:
            self._session = self._open(model, provider)
        except BaseException:
            self._gpu.close()
            raise
        self._outputs = [each.name for each in model.proto.graph.output]
        self.version = sys.modules["onnxruntime"].__version__

    def _open(self, model: OnnxGraph, provider: str) -> Any:
        if has_cuda_provider() and hasattr(onnxruntime := import_onnxruntime(), "preload_dlls"):
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip put them
        # On our stream, so that our events time it.
        providers = [(name, {"user_compute_stream": str(self._gpu.stream)}) for name in dict.fromkeys([provider, CUDA])]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # what it only warns of is an error below
            session = open_session(model.proto, model.source, providers)
        if (active := session.get_providers()[0]) != provider:
            raise EdgedetError(
                f"ONNX Runtime could not start its {provider} and would have used its {active}. "
                f"{install_advice(self._gpu.sm, provider)}\n"
                "Or build a TensorRT engine with `edgedet build-engine`, or use --device cpu."
            )
        return session

    def execute(self, inputs: Tensors) -> Tensors:
        with self._lock, self._gpu.current(), self._gpu.timed():
            return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))

    def last_gpu_ms(self) -> float:
        return self._gpu.last_ms()

    def close(self) -> None:
        with self._lock:
            self._session = None
            self._gpu.close()
