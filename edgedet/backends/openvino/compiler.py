"""Imports OpenVINO, and compiles graphs with it."""

import io
import os
import platform
import sys
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from edgedet import install
from edgedet.errors import EdgedetError

if TYPE_CHECKING:
    import onnx

# By default it runs FP32 graphs in bf16 wherever the CPU can.
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
_CONVERTER = "openvino.tools.ovc"
_LARGEST_CACHED_BYTES = 12_000_000  # a cached graph stays in memory until the process ends
_used_by_processes: set[int] = set()


@cache
def import_openvino() -> ModuleType:
    """Import OpenVINO without its model converter, which is slow to import and reports to Intel when it is."""
    if sys.modules.get("openvino"):
        return sys.modules["openvino"]
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        import openvino
    except ImportError as error:
        raise EdgedetError(
            f"OpenVINO cannot be imported ({error}). Install edgedet again: {install.shown(install.BASE)}"
        ) from error
    finally:
        del sys.modules[_CONVERTER]
    # The rest of the program may still want it.
    openvino.convert_model = lambda *given, **options: import_module(_CONVERTER).convert_model(*given, **options)
    return openvino


@cache
def instruction_sets() -> str:
    """Text that differs between two CPUs if OpenVINO may compile differently for them."""
    facts = Path("/proc/cpuinfo")
    lines = facts.read_text().splitlines() if facts.exists() else []
    flags = next((line for line in lines if line.startswith("flags")), None) or platform.processor()
    return f"{flags} {os.environ.get('ONEDNN_MAX_CPU_ISA')}"


def require_not_forked() -> None:
    """Refuse to work after a fork, where OpenVINO would wait for threads that only the parent has."""
    if _used_by_processes - {os.getpid()}:
        raise EdgedetError("OpenVINO cannot run in a forked process. Start processes with the 'spawn' method.")


@cache
def _core() -> Any:
    _used_by_processes.add(os.getpid())
    return import_openvino().Core()


def compile_graph(proto: "onnx.ModelProto", source: str) -> bytes:
    """The compiled graph, for `import_compiled`."""
    graph = proto.SerializeToString()
    try:
        return _compile(graph) if len(graph) > _LARGEST_CACHED_BYTES else _compile_once(graph)
    except RuntimeError as error:
        raise EdgedetError(f"OpenVINO cannot load {source}: {str(error).strip().splitlines()[-1]}") from error


def _compile(graph: bytes) -> bytes:
    _core().compile_model(_core().read_model(graph), "CPU", _SETTINGS).export_model(stream := io.BytesIO())
    return stream.getvalue()


# A build checks, times and stores the same few graphs.
_compile_once = lru_cache(maxsize=6)(_compile)


def import_compiled(exported: bytes, **settings: str) -> Any:
    """Load what `compile_graph` gave, which is several times as fast as compiling it."""
    try:
        return _core().import_model(io.BytesIO(exported), "CPU", _SETTINGS | settings)
    except RuntimeError as error:
        raise EdgedetError(f"OpenVINO cannot load a model that it compiled: {error}") from error


@cache
def int8_is_exact() -> bool:
    from edgedet.backends.overflow import adds_exactly

    return adds_exactly(lambda proto, pixels: import_compiled(compile_graph(proto, "a probe"))(pixels)[0])
