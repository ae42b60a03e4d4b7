"""ONNX Runtime sessions, on the CPU unless other providers are named."""

import os
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx

from edgedet.errors import EdgedetError
from edgedet.graph.overflow import adds_exactly

# These write operators or shapes that suit ONNX Runtime, and not an old TensorRT.
_NOT_FOR_OTHERS = {"MatMulAddFusion", "GeluFusionL1", "LayerNormFusionL1"}
# It rounds the weights of a float layer between two INT8 ones, with one scale for all its channels.
_CHANGE_RESULTS = {"WeightBiasQuantization"}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def import_onnxruntime() -> ModuleType:
    """On first use, so that running a TensorRT engine never loads it."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def _int8_is_exact() -> bool:
    def run(proto: onnx.ModelProto, pixels: np.ndarray) -> np.ndarray:
        options = import_onnxruntime().SessionOptions()
        options.intra_op_num_threads = 1
        session = import_onnxruntime().InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
        return session.run(None, {"x": pixels})[0]

    return adds_exactly(run)


def open_session(
    model_bytes: bytes,
    source: str,
    providers: list[Any] | None = None,
    profile_to: Path | None = None,
    simplify_to: Path | None = None,
) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    if profile_to:
        options.enable_profiling, options.profile_file_prefix = True, str(profile_to / "profile")
    if simplify_to:  # the basic level writes standard operators only
        options.optimized_model_filepath = str(simplify_to)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4  # failures come back as exceptions
    if usable_cores() < (os.cpu_count() or 1):  # left alone, it starts a thread per core of the whole machine
        options.intra_op_num_threads = usable_cores()
    if not _int8_is_exact():  # its exact kernel takes half as long again, so only where it is needed
        options.add_session_config_entry("session.x64quantprecision", "1")
    # Idle threads would otherwise spin on the cores that the next frame's resize needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(
            model_bytes,
            options,
            providers=providers or ["CPUExecutionProvider"],
            enable_fallback=False,
            disabled_optimizers=_CHANGE_RESULTS | _NOT_FOR_OTHERS if simplify_to else _CHANGE_RESULTS,
        )
    except Exception as error:  # its exceptions share no narrower base
        raise EdgedetError(f"ONNX Runtime cannot load {source}: {error}") from error
