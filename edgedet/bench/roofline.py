"""The least time that a board's arithmetic and memory allow. It is a floor, and never a measurement."""

from dataclasses import dataclass

from edgedet.devices.machine import probe
from edgedet.devices.profiles import Profile, profile_named, profiles
from edgedet.devices.shell import LocalShell
from edgedet.errors import EdgedetError
from edgedet.graph.cost import Cost
from edgedet.spec import Precision, Spec

_BYTES = {"fp32": 4, "fp16": 2, "int8": 1}
NOTE = (
    "A floor computed from the board's peak rates, not a measurement: real engines take several times as long. "
    "It counts each convolution as written; Winograd kernels need fewer operations."
)


@dataclass(frozen=True)
class Floor:
    device: str
    floor_ms: dict[Precision, float]
    no_gain_from: tuple[str, ...]
    note: str = NOTE


def roofline_floor(spec: Spec, cost: Cost, device: str) -> Floor:
    profile = _profile(device)
    floors = {}
    for precision, peak in profile.peak.items():
        # Only the weights and the image must cross the memory bus; the rest could stay in cache.
        moved = cost.parameters * _BYTES[precision] + 3 * spec.input_wh[0] * spec.input_wh[1]
        floors[precision] = round(1000 * max(2 * cost.macs / (peak * 1e12), moved / (profile.gb_per_s * 1e9)), 3)
    return Floor(profile.title, floors, tuple(name for name in ("fp16", "int8") if name not in profile.fast))


def _profile(device: str) -> Profile:
    if device not in ("cpu", "cuda", "jetson", "rtx"):
        return profile_named(device)
    shell = LocalShell()
    here = probe(shell).profile if device in ("cuda", "jetson") else None
    shell.close()
    if here is None:
        raise EdgedetError(
            f"A floor needs a board's peak rates, and '{device}' has none here. Name one of: {', '.join(profiles())}."
        )
    return here
