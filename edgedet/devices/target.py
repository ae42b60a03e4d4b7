"""The device that a command works on."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from edgedet.devices.machine import Machine, probe
from edgedet.devices.profiles import profile_named
from edgedet.devices.shell import LocalShell, Shell
from edgedet.devices.ssh import SshShell
from edgedet.errors import EdgedetError

_KINDS = (None, "cpu", "cuda", "jetson", "rtx")


@dataclass(frozen=True)
class Target:
    device: str
    shell: Shell
    machine: Machine
    was_named: bool = True
    """Whether the user asked for this device, so that no other will do."""

    @property
    def place(self) -> str:
        return self.shell.place


@contextmanager
def open_target(device: str | None, host: str | None = None) -> Iterator[Target]:
    """Connect to the named device, or with none, to this machine's GPU or CPU. A named device must be present."""
    if device not in _KINDS:
        profile_named(str(device))
    if host is not None and device in ("cpu", "rtx"):
        raise EdgedetError("--host builds on another machine's GPU. Only `bench` takes it with --device cpu.")
    with closing(LocalShell() if host is None else SshShell(host)) as shell:
        machine, was_named = Machine() if device == "cpu" else probe(shell), bool(device or host)
        if device in ("cpu", "rtx") or not (was_named or machine.gpu):  # plans for RTX cards are built without one
            yield Target(device or "cpu", shell, machine, was_named)
        else:
            yield _confirmed(Target(device or ("jetson" if machine.is_jetson else "cuda"), shell, machine, was_named))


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
            f"{f'{machine.gpu_fault} ' if machine.gpu_fault else ''}To use a board over SSH, give --host USER@BOARD. "
            "For one that you cannot reach, `edgedet bundle` writes a kit."
        )
    return target
