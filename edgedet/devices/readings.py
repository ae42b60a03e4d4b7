"""Readings of power, clocks and temperature, and what they come to. This file also runs on a board, on Python 3.6."""

from statistics import mean
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence

TEGRASTATS = "tegrastats: the whole module"
NVML = "NVML: the graphics card alone"
ONLY_FOR_ROOT = "This board shows its power only to root. To measure it, run as root."

_BUSY = 0.5
_CLOCK_FALL = 0.9


class Reading(NamedTuple):
    watts: Optional[float] = None
    celsius: Optional[float] = None
    gpu_load: Optional[float] = None
    gpu_mhz: Optional[float] = None
    cpu_mhz: Optional[float] = None
    throttled: Optional[bool] = None
    """Where the driver itself says."""


def energy_fields(
    readings: Sequence[Reading], source: str, ms_per_image: float, power_mode: Optional[str]
) -> Dict[str, Any]:
    """The fields of an `Energy`."""

    def known(field: str) -> List[float]:
        return [getattr(reading, field) for reading in readings if getattr(reading, field) is not None]

    def average(field: str) -> Optional[float]:
        return round(mean(known(field)), 3) if known(field) else None

    watts = average("watts")
    return {
        "source": source,
        "readings": len(readings),
        "watts": watts,
        "millijoules_per_image": None if watts is None else round(watts * ms_per_image, 3),
        "power_mode": power_mode,
        "gpu_mhz": average("gpu_mhz"),
        "cpu_mhz": average("cpu_mhz"),
        "celsius": max(known("celsius"), default=None),
        "throttled": any(known("throttled")) if known("throttled") else _clock_fell(readings),
    }


def energy_warnings(energy: Mapping[str, Any]) -> List[str]:
    found = ["The GPU throttled. Check its cooling and its power supply."] if energy["throttled"] else []
    if energy["source"] == TEGRASTATS and energy["watts"] is None:
        found.append(ONLY_FOR_ROOT if energy["readings"] else "Power was not measured: tegrastats gave no reading.")
    return found


def _clock_fell(readings: Sequence[Reading]) -> Optional[bool]:
    """A governor lowers the clock of an idle GPU; only throttling lowers that of a busy one."""
    clocks = [each.gpu_mhz for each in readings if each.gpu_mhz and (each.gpu_load is None or each.gpu_load >= _BUSY)]
    if not clocks:
        return None
    return min(clocks[clocks.index(max(clocks)) :]) < _CLOCK_FALL * max(clocks)
