"""Builds a plan with a machine's own trtexec, here or over SSH."""

import re
import struct

from edgedet.backends.base import BuildJob
from edgedet.backends.tensorrt.installation import Installation
from edgedet.backends.tensorrt.lowering import Lowered
from edgedet.backends.tensorrt.standalone.builder import PLAN
from edgedet.backends.tensorrt.trtexec_runner import run_trtexec
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError


def build_plan(
    target: Target, installation: Installation, lowered: Lowered, job: BuildJob, workspace_mib: int, timings: bytes
) -> tuple[bytes, bytes | None]:
    """Build the plan. Also give the timing cache, with what this build added to it."""
    shell, tensorrt = target.shell, installation.release
    job.on_progress(None, f"Sending the graph to {target.place}")
    shell.put("model.onnx", lowered.graph.proto.SerializeToString())
    if timings:
        shell.put("timing.cache", timings)
    flags = [
        "--onnx=model.onnx",
        f"--saveEngine={PLAN}",
        "--timingCacheFile=timing.cache",
        "--profilingVerbosity=detailed",
    ]
    flags += [*tensorrt.trtexec_build_flags(workspace_mib), *(f"--{flag}" for flag in lowered.flags)]
    if lowered.pinned:
        in_fp32 = ",".join(f"{name}:fp32" for name in lowered.pinned)
        flags += ["--precisionConstraints=obey", f"--layerPrecisions={in_fp32}", f"--layerOutputTypes={in_fp32}"]
    if job.dla_core is not None:
        flags += [f"--useDLACore={job.dla_core}", "--allowGPUFallback"]
    if lowered.dynamic_ranges:
        shell.put("scales.cache", calibration_cache(lowered.dynamic_ranges, tensorrt.banner_number).encode())
        flags.append("--calib=scales.cache")
    run_trtexec(
        target,
        str(installation.trtexec),
        flags,
        f"build {lowered.graph.source}",
        lambda line: job.on_progress(None, re.sub(r"^(\[.*?\] )+", "", line)[:60]),
    )
    if not (plan := shell.get(PLAN)):
        raise EdgedetError(f"trtexec on {target.place} wrote no engine. Is its disk full?")
    return plan, shell.get("timing.cache")


def calibration_cache(largest: dict[str, float], version_number: str) -> str:
    """TensorRT's own format: each tensor's scale as the hexadecimal of a float."""
    rows = [f"{name}: {struct.pack('>f', value / 127).hex()}\n" for name, value in largest.items()]
    return f"TRT-{version_number}-EntropyCalibration2\n{''.join(rows)}"
