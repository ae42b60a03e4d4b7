"""OpenVINO as a backend."""

import platform

from edgedet.backends.base import Backend, Dialect, Runner
from edgedet.backends.cpu_int8 import can_overflow, cpu_dialect
from edgedet.backends.openvino.library import import_openvino, int8_is_exact, require_not_forked
from edgedet.backends.openvino.runner import OpenVinoRunner
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxGraph


class OpenVinoBackend(Backend):
    name = "openvino"
    precisions = ("fp32", "int8")
    fast_precisions = ("int8",)

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        if platform.machine().lower() not in ("x86_64", "amd64"):
            raise EdgedetError("edgedet runs OpenVINO on x86-64 only. Use --backend onnxruntime.")
        require_not_forked()
        import_openvino()

    def require_runs(self, engine: OnnxGraph) -> None:
        if engine.spec.precision == "int8" and can_overflow(engine.proto) and not int8_is_exact():
            raise EdgedetError(
                f"This CPU has no VNNI, so {engine.source} would overflow in OpenVINO. Build it again on this machine, "
                "or use --backend onnxruntime."
            )

    def dialect(self) -> Dialect:
        return cpu_dialect(seven_bits=not int8_is_exact())

    def open(self, engine: OnnxGraph) -> Runner:
        return OpenVinoRunner(engine)
