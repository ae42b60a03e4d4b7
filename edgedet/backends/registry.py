"""The backends by name, and the one place that chooses between them."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeVar

from edgedet.backends.base import Backend, Dialect, Engine, Runner
from edgedet.devices.machine import Machine
from edgedet.devices.target import Target, open_target
from edgedet.errors import EdgedetError

if TYPE_CHECKING:
    from edgedet.backends.boards import Finding
    from edgedet.backends.tensorrt.plan import Plan
    from edgedet.devices.profiles import Profile
    from edgedet.graph.onnx_file import OnnxGraph

log = logging.getLogger(__name__)

BackendType = TypeVar("BackendType", bound=type[Backend])

# By path, so that a backend's libraries are imported only if it is tried.
_BACKENDS: dict[str, str | type[Backend]] = {
    "tensorrt": "edgedet.backends.tensorrt.backend:TensorRTBackend",
    "openvino": "edgedet.backends.openvino.backend:OpenVinoBackend",
    "onnxruntime": "edgedet.backends.onnxruntime.backend:OnnxRuntimeBackend",
    "onnxruntime-tensorrt": "edgedet.backends.onnxruntime.backend:TensorRTProviderBackend",
    "pytorch": "edgedet.backends.pytorch:TorchBackend",
}
_FASTEST_FIRST = {"gpu": ("tensorrt", "onnxruntime"), "cpu": ("openvino", "onnxruntime")}
_PLAN_BACKEND = "tensorrt"


def register(backend: BackendType) -> BackendType:
    """A class decorator that lets `--backend` and `Detector(backend=...)` name a backend."""
    if backend.name in _BACKENDS:
        raise ValueError(f"The backend '{backend.name}' is registered twice.")
    _BACKENDS[backend.name] = backend
    return backend


def choose_backend(
    target: Target, name: str | None = None, *, engine: Engine | None = None, in_process: bool = False
) -> Backend:
    """Give the named backend, or the fastest one that works on the target.

    With `engine`, it must be able to run that engine. With `in_process`, it must be quick to call for each frame.
    A GPU gives way to the CPU only if no device was named, and then with a warning.
    """
    devices = _backend_type(name).devices if name is not None else ("host", "gpu", "cpu")
    if target.shell.host and "host" not in devices:
        raise EdgedetError(f"{name} does not work over --host. Leave out --backend.")
    if target.device != "cpu" and "gpu" in devices:
        try:
            return _first_that_works(target, name, "gpu", engine, in_process)
        except EdgedetError as error:
            if target.was_named or "cpu" not in devices:
                raise
            _warn_of_unused_gpu(target.machine.gpu, error)
    elif target.device != "cpu" and target.was_named:
        raise EdgedetError(f"edgedet runs {name} on the CPU only. Use --device cpu.")
    elif "cpu" not in devices:
        raise EdgedetError(f"The {name} backend needs a GPU. To use a board over SSH, give --host USER@BOARD.")
    elif target.machine.gpu_fault and "gpu" in devices:
        _warn_of_unused_gpu("NVIDIA GPU", target.machine.gpu_fault)
    return _first_that_works(replace(target, device="cpu", machine=Machine()), name, "cpu", engine, in_process)


def backend_for_plan(target: Target, name: str | None, plan: Engine, *, in_process: bool) -> Backend:
    if name not in (None, _PLAN_BACKEND):
        raise EdgedetError(f"The engine {plan.source} runs on {_PLAN_BACKEND}, not on '{name}'.")
    if target.device == "cpu":
        raise EdgedetError(
            f"{plan.source} is a TensorRT engine, which needs a GPU. {target.machine.gpu_fault or ''}\n"
            "Time it on its board with `edgedet bench --host USER@BOARD`, or use its ONNX file here."
        )
    from edgedet.backends.tensorrt.backend import TensorRTBackend

    return TensorRTBackend.for_plan(target, plan, in_process=in_process)


def read_plan(path: Path) -> "Plan":
    from edgedet.backends.tensorrt.plan import Plan

    return Plan.read(path)


def bundle_files(plan: "Plan", folder: Path) -> dict[Path, bytes | str]:
    """The files with which a board runs this engine without edgedet."""
    from edgedet.backends.tensorrt import kit

    return kit.bundle_files(plan, folder)


def kit_backend(board: "Profile") -> Backend:
    """A backend that builds a `Kit` for this board in place of an engine."""
    from edgedet.backends.tensorrt.kit import KitBackend

    return KitBackend(board)


def software_findings(run_on_gpu: Callable[[str], str]) -> "Iterator[Finding]":
    """Look at the backends' libraries on this machine. `run_on_gpu` tries a model in the backend that it is given."""
    from edgedet.backends.onnxruntime import findings as onnxruntime
    from edgedet.backends.tensorrt import findings as tensorrt

    yield from onnxruntime.software_findings(run_on_gpu)
    yield from tensorrt.software_findings()


def gpu_findings(target: Target) -> "tuple[Backend | None, list[Finding]]":
    """The fastest backend for this GPU, if it works, and what was found out about it."""
    from edgedet.backends.tensorrt import findings

    return findings.gpu_findings(target)


def reference_runner(graph: "OnnxGraph") -> Runner:
    """Run the whole graph on the CPU, exactly as it is written. Every check compares with this."""
    from edgedet.backends.onnxruntime.cpu import OnnxRuntimeRunner

    return OnnxRuntimeRunner(graph, shares_cores=True)


def fastest_cpu_runner(graph: "OnnxGraph") -> Runner:
    with open_target("cpu") as target:
        return choose_backend(target, engine=graph).open(graph)


def int8_dialects() -> list[Dialect]:
    """Every dialect for which shipped weights carry a calibration."""
    from edgedet.backends.cpu_int8 import cpu_dialect
    from edgedet.backends.tensorrt.int8 import DIALECT

    return [cpu_dialect(seven_bits=False), cpu_dialect(seven_bits=True), DIALECT]


def _backend_type(name: str) -> type[Backend]:
    if not isinstance(name, str) or name not in _BACKENDS:
        raise EdgedetError(f"There is no backend {name!r}. Choose one of: {', '.join(_BACKENDS)}.")
    entry = _BACKENDS[name]
    return resolve_name(entry) if isinstance(entry, str) else entry


def _first_that_works(target: Target, name: str | None, kind: str, engine: Engine | None, in_process: bool) -> Backend:
    failures = []
    for each in [name] if name else _FASTEST_FIRST[kind]:
        backend_type = _backend_type(each)
        if target.shell.host and "host" not in backend_type.devices:
            continue
        try:
            backend = backend_type(target)
            if in_process and backend.out_of_process:
                raise EdgedetError(backend.out_of_process)
            if engine:
                backend.require_runs(engine)
        except EdgedetError as error:
            failures.append(error)
            continue
        if failures and kind == "gpu":
            log.warning("Using %s, which is slower than %s. %s", each, _FASTEST_FIRST[kind][0], failures[0])
        return backend
    raise failures[0]


def _warn_of_unused_gpu(gpu: str | None, cause: object) -> None:
    log.warning("Using the CPU, because the %s cannot be used. --device cpu hides this warning.\n%s", gpu, cause)
