"""Finds a machine's TensorRT: its Python module if that can build and run, or else its trtexec."""

from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType

from edgedet.backends.tensorrt.releases import RTX, STANDARD, TensorRT, import_tensorrt
from edgedet.devices.cuda import Gpu
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError

RTX_ARCHITECTURES = ("7.5", "8.0", "8.6", "8.9", "12.0", "12.1")
_TRTEXEC_PLACES = ("trtexec", "/usr/src/tensorrt/bin/trtexec")


@dataclass(frozen=True)
class Installation:
    release: TensorRT
    api: ModuleType | None = None
    trtexec: str | None = None
    why_no_api: str | None = None


def find_installation(target: Target, runtime: str | None = None) -> Installation:
    """With `runtime`, look only for that kind of TensorRT."""
    if RTX in (runtime, RTX if target.device == "rtx" else None):
        api, release = import_tensorrt(RTX)
        return Installation(release, api)
    obstacle = (
        f"{target.place} has no working trtexec, on its PATH or in /usr/src/tensorrt/bin. "
        "On a Jetson, install TensorRT with: sudo apt install nvidia-jetpack"
    )
    if not target.shell.host:
        try:
            return _in_python(target, STANDARD)
        except EdgedetError as error:
            obstacle = str(error)
    for place in _TRTEXEC_PLACES:
        if found := TensorRT.from_banner(target.shell.run([place, "--help"]).output):
            if not found.is_supported:
                raise EdgedetError(f"{target.place} has {found}; edgedet needs 8.2 or later, as in JetPack 4.6.1.")
            return Installation(found, trtexec=place, why_no_api=obstacle)
    if not target.shell.host and not runtime and target.machine.sm in RTX_ARCHITECTURES:
        with suppress(EdgedetError):
            return _in_python(target, RTX)
    raise EdgedetError(obstacle)


def _in_python(target: Target, runtime: str) -> Installation:
    api, release = import_tensorrt(runtime)
    if not release.builds_in_python:
        raise EdgedetError(f"{release} is driven through trtexec. Put that on the PATH; or see `edgedet bundle`.")
    if not release.supports(target.machine.sm):
        raise EdgedetError(f"{release} does not support the {target.machine.gpu}. Use 8.6: pip install tensorrt==8.6.1")
    Gpu()
    return Installation(release, api)
