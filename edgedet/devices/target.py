"""The device that a command works on, and how its TensorRT is reached."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from types import ModuleType

from edgedet.devices.cuda import Gpu, gpu_present
from edgedet.devices.machine import Machine, find_trtexec, probe
from edgedet.devices.profiles import profile_named
from edgedet.devices.shell import LocalShell, Shell
from edgedet.devices.ssh import SshShell
from edgedet.devices.tensorrt import RTX, STANDARD, TensorRT, import_tensorrt
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

_KINDS = (None, "cpu", "cuda", "jetson", "rtx")
_RTX_ARCHITECTURES = ("7.5", "8.0", "8.6", "8.9", "12.0", "12.1")


@dataclass(frozen=True)
class Target:
    device: str
    shell: Shell
    machine: Machine
    tensorrt: TensorRT | None = None
    api: ModuleType | None = None
    """TensorRT's Python module; without it, `trtexec` does the work."""
    trtexec: str | None = None
    can_run: bool = True

    @property
    def place(self) -> str:
        return self.shell.host or "this machine"


@contextmanager
def open_target(device: str | None, host: str | None = None, *, needs_tensorrt: bool = True) -> Iterator[Target]:
    """With no `device`, the best one present. A device that is named and absent is an error."""
    if device not in _KINDS:
        profile_named(str(device))
    if host is not None and device in ("cpu", "rtx"):
        raise EdgedetError(f"--host works on another machine's GPU, so it does not go with --device {device}.")
    with closing(LocalShell() if host is None else SshShell(host)) as shell:
        yield _choose(device, shell, needs_tensorrt)


def _choose(device: str | None, shell: Shell, needs_tensorrt: bool) -> Target:
    if device == "cpu":
        return Target("cpu", shell, Machine())
    if device == "rtx":
        api, tensorrt = import_tensorrt(RTX)
        machine = probe(shell)
        usable = gpu_present() and machine.sm in _RTX_ARCHITECTURES
        return Target("rtx", shell, machine if usable else Machine(), tensorrt, api, can_run=usable)
    machine = probe(shell)
    optional = device is None and not shell.host
    if optional and not machine.gpu:
        log.info("Using the CPU: there is no NVIDIA GPU here.")
        return Target("cpu", shell, machine)
    target = _confirmed(Target(device or ("jetson" if machine.is_jetson else "cuda"), shell, machine))
    try:
        target = with_tensorrt(target) if needs_tensorrt else target
    except EdgedetError:
        if not optional:
            raise
        log.warning("Using the CPU: TensorRT is not ready for the %s. `edgedet doctor` says why.", machine.gpu)
        return Target("cpu", shell, Machine())
    if device is None:
        log.info("Using the GPU: %s.", machine.gpu or target.place)
    return target


def _confirmed(target: Target) -> Target:
    machine, named = target.machine, None if target.device in _KINDS else profile_named(target.device)
    if target.shell.host and not machine.gpu:
        # A container can hide what a board is. Its trtexec will still say which GPU it used.
        return replace(target, machine=Machine(sm=named.sm, profile=named) if named else machine)
    right_kind = machine.is_jetson if target.device == "jetson" else machine.profile == named if named else machine.gpu
    if not right_kind:
        wanted = named.title if named else "a Jetson" if target.device == "jetson" else "an NVIDIA GPU"
        raise EdgedetError(
            f"--device {target.device} needs {wanted}, and {target.place} has {machine.gpu or 'no NVIDIA GPU'}.\n"
            "To use a board over SSH, give --host USER@BOARD."
        )
    return target


def with_tensorrt(target: Target) -> Target:
    """In this process where that can both build and run; otherwise through trtexec."""
    obstacle = EdgedetError(
        f"{target.place} has no working trtexec, on its PATH or in /usr/src/tensorrt/bin. "
        "On a Jetson, install TensorRT with: sudo apt install nvidia-jetpack"
    )
    if not target.shell.host:
        try:
            return _in_process(target, STANDARD)
        except EdgedetError as error:
            obstacle = error
    if found := find_trtexec(target.shell):
        trtexec, tensorrt = found
        if not tensorrt.is_supported:
            raise EdgedetError(f"{target.place} has {tensorrt}; edgedet needs 8.2 or later, as in JetPack 4.6.1.")
        return replace(target, tensorrt=tensorrt, trtexec=trtexec)
    if not target.shell.host and target.machine.sm in _RTX_ARCHITECTURES:
        with suppress(EdgedetError):
            return _in_process(target, RTX)
    raise obstacle


def _in_process(target: Target, runtime: str) -> Target:
    api, tensorrt = import_tensorrt(runtime)
    if not tensorrt.builds_in_python:
        raise EdgedetError(f"{tensorrt} is driven through trtexec, which was not found. Put it on the PATH.")
    if not tensorrt.supports(target.machine.sm):
        raise EdgedetError(
            f"{tensorrt} does not support the {target.machine.gpu}. Use 8.6: pip install tensorrt==8.6.1"
        )
    Gpu()
    return replace(target, tensorrt=tensorrt, api=api)
