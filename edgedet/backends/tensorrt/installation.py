"""Finds a machine's TensorRT: its Python module if that can build and run, or else its trtexec."""

from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType

from edgedet import install
from edgedet.backends.tensorrt.releases import RTX, STANDARD, TensorRT, import_tensorrt
from edgedet.backends.tensorrt.standalone.trtexec import Trtexec, find_trtexec, no_trtexec
from edgedet.devices.cuda import Gpu
from edgedet.devices.machine import Machine
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError

RTX_ARCHITECTURES = ("7.5", "8.0", "8.6", "8.9", "12.0", "12.1")


@dataclass(frozen=True)
class Installation:
    release: TensorRT
    api: ModuleType | None = None
    trtexec: Trtexec | None = None
    why_no_api: str | None = None


def find_installation(target: Target, runtime: str | None = None) -> Installation:
    """With `runtime`, look only for that kind of TensorRT."""
    if RTX in (runtime, RTX if target.device == "rtx" else None):
        api, release = import_tensorrt(RTX)
        return Installation(release, api)
    obstacle = f"On {target.place}, each run starts a process."
    if not target.shell.host:
        try:
            return _in_python(target.machine, STANDARD)
        except EdgedetError as error:
            obstacle = str(error)
    if trtexec := find_trtexec(target.shell):
        _require_support(trtexec.release, target.machine)
        return Installation(trtexec.release, trtexec=trtexec, why_no_api=obstacle)
    if not target.shell.host and not runtime and target.machine.sm in RTX_ARCHITECTURES:
        with suppress(EdgedetError):
            return _in_python(target.machine, RTX)
    raise EdgedetError(no_trtexec(target.shell) if target.shell.host else obstacle)


def _in_python(machine: Machine, runtime: str) -> Installation:
    api, release = import_tensorrt(runtime, is_jetson=machine.is_jetson, sm=machine.sm)
    if not release.builds_in_python:
        raise EdgedetError(f"{release} is driven through trtexec. Put that on the PATH; or see `edgedet bundle`.")
    _require_support(release, machine)
    Gpu()
    return Installation(release, api)


def _require_support(release: TensorRT, machine: Machine) -> None:
    if not release.supports(machine.sm):
        raise EdgedetError(
            f"{release} does not support the {machine.gpu or f'GPU, of SM {machine.sm}'}. "
            f"Use TensorRT 8.6, in a venv without PyTorch:{install.shown(install.TENSORRT_FOR_PASCAL)}"
        )
