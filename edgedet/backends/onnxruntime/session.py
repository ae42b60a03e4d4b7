"""ONNX Runtime sessions, on the CPU unless other providers are named."""

import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx

from edgedet import install
from edgedet.backends.cpu_int8 import can_overflow
from edgedet.backends.overflow import adds_exactly
from edgedet.devices.cpu import has_offline_cores, usable_cores
from edgedet.errors import EdgedetError

# These write operators or shapes that suit ONNX Runtime, and not an old TensorRT.
_NOT_FOR_OTHERS = {"MatMulAddFusion", "GeluFusionL1", "LayerNormFusionL1"}
# It rounds the weights of a float layer between two INT8 ones, with one scale for all its channels.
_CHANGE_RESULTS = {"WeightBiasQuantization"}


def installed_packages() -> dict[str, str]:
    """The version of each package that provides it."""
    from importlib.metadata import PackageNotFoundError, version

    found = {}
    for package in ("onnxruntime", "onnxruntime-gpu"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def _require_no_abort() -> None:
    """On Arm, 1.19 to 1.26 end the process if a core is offline. edgedet never installs these, but a user may."""
    if platform.machine() != "aarch64" or not has_offline_cores():
        return
    for package, version in installed_packages().items():
        if (1, 19) <= tuple(map(int, version.split(".")[:2])) < (1, 27):
            raise EdgedetError(
                f"{package} {version} crashes when a CPU core is offline, as in this power mode. From a clone of "
                f"edgedet, install one that works:{install.shown(install.ONNXRUNTIME_FOR_OFFLINE_CORES)}"
            )


def import_onnxruntime() -> ModuleType:
    """Import it on first use, with telemetry off. Running a TensorRT engine never loads it."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    _require_no_abort()
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def int8_is_exact() -> bool:
    def run(proto: onnx.ModelProto, pixels: np.ndarray) -> np.ndarray:
        options = import_onnxruntime().SessionOptions()
        options.intra_op_num_threads = 1
        session = import_onnxruntime().InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
        return session.run(None, {"x": pixels})[0]

    return adds_exactly(run)


def open_session(
    proto: onnx.ModelProto,
    source: str,
    providers: list[Any] | None = None,
    profile_to: Path | None = None,
    simplify_to: Path | None = None,
    threads: int | None = None,
    shares_cores: bool = False,
) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    if profile_to:
        options.enable_profiling, options.profile_file_prefix = True, str(profile_to / "profile")
    if simplify_to:  # the basic level writes standard operators only
        options.optimized_model_filepath = str(simplify_to)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4  # failures come back as exceptions
    if threads or usable_cores() < (os.cpu_count() or 1):  # by default it uses every core of the whole machine
        options.intra_op_num_threads = threads or usable_cores()
    if can_overflow(proto) and not int8_is_exact():
        options.add_session_config_entry(_exact_int8_setting(proto), "1")
    # Idle threads would otherwise spin on the cores that the next frame's resize needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if shares_cores:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(
            proto.SerializeToString(),
            options,
            providers=providers or ["CPUExecutionProvider"],
            enable_fallback=False,
            disabled_optimizers=_CHANGE_RESULTS | _NOT_FOR_OTHERS if simplify_to else _CHANGE_RESULTS,
        )
    except Exception as error:  # its exceptions share no narrower base
        raise EdgedetError(f"ONNX Runtime cannot load {source}: {error}") from error


def _exact_int8_setting(proto: onnx.ModelProto) -> str:
    """The setting for slower kernels that cannot overflow. Weights that the graph itself rounds need float ones."""
    stored = {tensor.name for tensor in proto.graph.initializer}
    rounds_weights = any(node.op_type == "QuantizeLinear" and node.input[0] in stored for node in proto.graph.node)
    return "session.disable_quant_qdq" if rounds_weights else "session.x64quantprecision"
