"""What a machine has, found by reading files and running what is already on it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from edgedet.devices.cuda import Gpu, has_driver
from edgedet.devices.jetson import read_jetson
from edgedet.devices.profiles import Profile, recognise
from edgedet.devices.shell import NOT_FOUND, Shell
from edgedet.errors import EdgedetError

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"


@dataclass(frozen=True)
class Machine:
    gpu: str | None = None
    """For a Jetson, the board's name."""
    sm: str | None = None
    memory_mib: int | None = None
    is_jetson: bool = False
    l4t: str | None = None
    profile: Profile | None = None
    gpu_fault: str | None = None
    """Set if the machine has an NVIDIA GPU that does not answer."""


def probe(shell: Shell) -> Machine:
    if not (jetson := read_jetson(shell)):
        return _desktop(shell)
    profile = recognise(jetson.name, jetson.soc) if jetson.soc else None
    # A container may hide the device tree.
    known = Machine(profile.title, profile.sm, profile=profile) if profile else _desktop(shell)
    gpu = jetson.name or known.gpu or "Jetson"
    return replace(known, gpu=gpu, memory_mib=jetson.memory_mib, is_jetson=True, l4t=jetson.l4t)


def _desktop(shell: Shell) -> Machine:
    if not shell.host and has_driver():  # the driver knows which GPU CUDA_VISIBLE_DEVICES leaves first
        with suppress(EdgedetError):
            gpu = Gpu()
            return Machine(gpu.name, gpu.sm, gpu.memory_mib, profile=recognise(gpu.name, None))
    status, listed = shell.run(
        ["nvidia-smi", "--query-gpu=name,compute_cap,memory.total", "--format=csv,noheader,nounits"]
    )
    if found := re.match(r"(.+), (\d+\.\d+), (\d*)", listed):
        return Machine(found[1], found[2], int(found[3] or 0) or None, profile=recognise(found[1], None))
    if status != NOT_FOUND:
        return Machine(gpu_fault=f"nvidia-smi says: {' '.join(listed.split())[:200]}")
    if not shell.host and _has_nvidia_card():
        return Machine(gpu_fault="It has no NVIDIA driver, or this container was started without --gpus all.")
    return Machine()


def _has_nvidia_card() -> bool:
    return any(
        vendor.read_text().startswith(_NVIDIA) and vendor.with_name("class").read_text().startswith(_DISPLAY_CLASS)
        for vendor in _PCI_DEVICES.glob("*/vendor")
    )
