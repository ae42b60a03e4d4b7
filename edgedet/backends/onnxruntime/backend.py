"""ONNX Runtime's backends: its CPU or CUDA provider, and its TensorRT provider."""

from typing import ClassVar

from edgedet.backends.base import Backend, Dialect, Runner
from edgedet.backends.cpu_int8 import cpu_dialect
from edgedet.backends.onnxruntime import gpu
from edgedet.backends.onnxruntime.cpu import HostSelectingRunner, OnnxRuntimeRunner
from edgedet.backends.onnxruntime.session import int8_is_exact
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel


class OnnxRuntimeBackend(Backend):
    name = "onnxruntime"
    devices: ClassVar[tuple[str, ...]] = ("gpu", "cpu")
    _gpu_provider = gpu.CUDA

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        if target.device == "cpu":
            self.precisions, self.fast_precisions = ("fp32", "int8"), ("int8",)
        elif not gpu.has_cuda_provider():
            advice = gpu.install_advice(target.machine.sm, self._gpu_provider)
            raise EdgedetError(f"This ONNX Runtime has no GPU support. {advice}")

    def dialect(self) -> Dialect:
        return cpu_dialect(seven_bits=not int8_is_exact())

    def open(self, engine: OnnxGraph) -> Runner:
        if self.target.device != "cpu":
            return gpu.OnnxRuntimeGpuRunner(engine, self._gpu_provider)
        return HostSelectingRunner(engine) if isinstance(engine, OnnxModel) else OnnxRuntimeRunner(engine)


class TensorRTProviderBackend(OnnxRuntimeBackend):
    name = "onnxruntime-tensorrt"
    devices = ("gpu",)
    _gpu_provider = gpu.TENSORRT
