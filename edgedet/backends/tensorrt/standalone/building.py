"""Builds a plan with a machine's own TensorRT, and keeps in float any INT8 layer for which it has no kernel."""

import json
import pkgutil
import re
import struct
from typing import Any, Callable, Dict, List, Mapping, NamedTuple, Optional, Sequence

from edgedet import install
from edgedet.backends.tensorrt.standalone.builder import GRAPH, PLAN, SETTINGS, TIMINGS
from edgedet.backends.tensorrt.standalone.trtexec import TensorRTError, Trtexec, failure
from edgedet.devices.shell import OnLine
from edgedet.errors import EdgedetError

_MOST_WORKSPACE_MIB = 4096
_MEMORY_IF_UNKNOWN_MIB = 4096
_MOST_RETRIES = 8
_NO_KERNEL = re.compile(r"Could not find any implementation for node (.*)")


class Compiled(NamedTuple):
    plan: bytes
    timings: Optional[bytes]
    """The timing cache, with what this build added to it."""


def workspace_mib(memory_mib: Optional[int]) -> int:
    """A Jetson's GPU shares its memory with everything else on the board."""
    return min(_MOST_WORKSPACE_MIB, (memory_mib or _MEMORY_IF_UNKNOWN_MIB) // 4)


def with_float_fallback(
    build: Callable[[bytes], Compiled], graph: bytes, float_forms: Mapping[str, Sequence[str]], warn: OnLine
) -> Compiled:
    """Build the graph, and again with each layer that fails in float.

    `float_forms` holds each INT8 layer's bytes in the graph and the bytes to put in their place, in hexadecimal.
    """
    kept: List[str] = []
    for _ in range(_MOST_RETRIES):
        try:
            return build(graph)
        except TensorRTError as error:
            fused = " ".join(_NO_KERNEL.findall(error.log))
            # The names of a fused layer's parts stand between signs such as " + ", "..." and "]".
            failed = [
                name
                for name in float_forms
                if name not in kept and re.search(rf"(?<![\w/])(?<!\w\.){re.escape(name)}(?![\w/]|\.\w)", fused)
            ]
            if not failed:
                raise
        warn(f"TensorRT has no INT8 kernel for {', '.join(failed)}. Building again with that in float.")
        for name in failed:
            in_int8, in_float = map(bytes.fromhex, float_forms[name])
            graph = graph.replace(in_int8, in_float)
        kept += failed
    return build(graph)


def build_in_shell(
    trtexec: Trtexec, graph: bytes, settings: Mapping[str, Any], timings: bytes, source: str, on_line: OnLine
) -> Compiled:
    """Build in the shell's folder, and leave the plan there too. `settings` are those of `builder.configure`."""
    shell = trtexec.shell
    shell.put(GRAPH, graph)
    if timings:
        shell.put(TIMINGS, timings)
    if settings["pinned"] and not trtexec.release.pins_layers:
        _build_in_python(trtexec, settings, source)
    else:
        flags = _flags(trtexec, settings)
        trtexec.run(flags, f"build {source}", lambda line: on_line(re.sub(r"^(\[.*?\] )+", "", line)))
    plan = shell.get(PLAN)
    if not plan:
        raise EdgedetError(f"TensorRT on {shell.place} wrote no engine. Is its disk full?")
    return Compiled(plan, shell.get(TIMINGS))


def _build_in_python(trtexec: Trtexec, settings: Mapping[str, Any], source: str) -> None:
    shell = trtexec.shell
    shell.put("builder.py", pkgutil.get_data(__name__.rpartition(".")[0], "builder.py") or b"")
    shell.put(SETTINGS, json.dumps(settings).encode())
    finished = shell.run(["python3", "builder.py"])
    if "No module named 'tensorrt'" in finished.output:
        raise EdgedetError(
            f"Building {source} needs TensorRT in the python3 of {shell.place}. "
            f"There, run:{install.shown(install.JETSON_PYTHON)}"
        )
    if finished.status:
        raise failure(f"{trtexec.release} on {shell.place} could not build {source}", finished)


def _flags(trtexec: Trtexec, settings: Mapping[str, Any]) -> List[str]:
    flags = [f"--onnx={GRAPH}", f"--saveEngine={PLAN}", f"--timingCacheFile={TIMINGS}", "--profilingVerbosity=detailed"]
    flags += trtexec.release.trtexec_build_flags(settings["workspace_mib"])
    flags += [f"--{flag}" for flag in settings["flags"]]
    if settings["pinned"]:
        in_fp32 = ",".join(f"{name}:fp32" for name in settings["pinned"])
        flags += ["--precisionConstraints=obey", f"--layerPrecisions={in_fp32}", f"--layerOutputTypes={in_fp32}"]
    if settings["dla_core"] is not None:
        flags += [f"--useDLACore={settings['dla_core']}", "--allowGPUFallback"]
    if settings["dynamic_ranges"]:
        trtexec.shell.put("scales.cache", _calibration_cache(settings["dynamic_ranges"], trtexec.release.banner_number))
        flags.append("--calib=scales.cache")
    return flags


def _calibration_cache(largest: Dict[str, float], version_number: str) -> bytes:
    """TensorRT's own format: each tensor's scale as the hexadecimal of a float."""
    rows = [f"{name}: {struct.pack('>f', value / 127).hex()}\n" for name, value in largest.items()]
    return f"TRT-{version_number}-EntropyCalibration2\n{''.join(rows)}".encode()
