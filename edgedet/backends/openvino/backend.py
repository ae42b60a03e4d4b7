"""OpenVINO as a backend. Its modules import `onnx` only when they need it, since a saved runner does not."""

import platform
from pathlib import Path
from typing import TYPE_CHECKING

from edgedet.backends.base import Backend, Dialect, Runner
from edgedet.backends.openvino import compiler
from edgedet.backends.openvino.runner import OpenVinoRunner
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError

if TYPE_CHECKING:
    from edgedet.graph.onnx_file import OnnxGraph


class OpenVinoBackend(Backend):
    name = "openvino"
    precisions = ("fp32", "int8")
    fast_precisions = ("int8",)
    saves_runners = True

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        if platform.machine().lower() not in ("x86_64", "amd64"):
            raise EdgedetError("edgedet runs OpenVINO on x86-64 only. Use --backend onnxruntime.")
        compiler.require_not_forked()
        compiler.import_openvino()

    def identity(self) -> object:
        return compiler.import_openvino().__version__, compiler.instruction_sets()

    def require_runs(self, engine: "OnnxGraph") -> None:
        from edgedet.backends.cpu_int8 import can_overflow

        if engine.spec.precision == "int8" and can_overflow(engine.proto) and not compiler.int8_is_exact():
            raise EdgedetError(
                f"This CPU has no VNNI, so {engine.source} would overflow in OpenVINO. Build it again on this machine, "
                "or use --backend onnxruntime."
            )

    def dialect(self) -> Dialect:
        from edgedet.backends.cpu_int8 import cpu_dialect

        return cpu_dialect(seven_bits=not compiler.int8_is_exact())

    def open(self, engine: "OnnxGraph") -> Runner:
        return OpenVinoRunner.of(engine)

    def save_runner(self, runner: Runner) -> bytes:
        assert isinstance(runner, OpenVinoRunner)
        return runner.to_bytes()

    def load_runner(self, path: Path) -> Runner:
        return OpenVinoRunner.read(path)
