"""Imports OpenVINO, and compiles graphs with it."""

import os
import sys
from functools import cache
from types import ModuleType
from typing import Any

import onnx

from edgedet.backends.overflow import adds_exactly
from edgedet.errors import EdgedetError

# By default it runs FP32 graphs in bf16 wherever the CPU can.
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
_used_by_processes: set[int] = set()


@cache
def import_openvino() -> ModuleType:
    """Import OpenVINO with its telemetry package hidden, because otherwise the import reports to Intel."""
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


def require_not_forked() -> None:
    """Refuse to work after a fork, where OpenVINO would wait for threads that only the parent has."""
    if _used_by_processes - {os.getpid()}:
        raise EdgedetError("OpenVINO cannot run in a forked process. Start processes with the 'spawn' method.")


def compile_graph(proto: onnx.ModelProto, source: str, **settings: str) -> Any:
    _used_by_processes.add(os.getpid())
    core = import_openvino().Core()
    try:
        return core.compile_model(core.read_model(proto.SerializeToString()), "CPU", _SETTINGS | settings)
    except RuntimeError as error:
        raise EdgedetError(f"OpenVINO cannot load {source}: {str(error).strip().splitlines()[-1]}") from error


@cache
def int8_is_exact() -> bool:
    return adds_exactly(lambda proto, pixels: compile_graph(proto, "a probe")(pixels)[0])
