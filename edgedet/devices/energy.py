"""Power, clocks and temperature while a model runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from edgedet.spec import Record

_BUSY = 0.5
_CLOCK_FALL = 0.9


@dataclass(frozen=True)
class Reading:
    watts: float | None = None
    celsius: float | None = None
    gpu_load: float | None = None
    gpu_mhz: float | None = None
    cpu_mhz: float | None = None
    throttled: bool | None = None
    """Where the driver itself says."""


class Energy(Record):
    source: str
    """The meter, and what it covers."""
    readings: int
    watts: float | None
    millijoules_per_image: float | None
    power_mode: str | None
    gpu_mhz: float | None
    cpu_mhz: float | None
    celsius: float | None
    """The hottest sensor's highest reading."""
    throttled: bool | None
    """None where the clock could not be read."""


def summarise(readings: Sequence[Reading], source: str, ms_per_image: float, power_mode: str | None) -> Energy:
    def known(field: str) -> list[float]:
        return [value for reading in readings if (value := getattr(reading, field)) is not None]

    def mean(field: str) -> float | None:
        return round(fmean(known(field)), 3) if known(field) else None

    watts = mean("watts")
    return Energy(
        source=source,
        readings=len(readings),
        watts=watts,
        millijoules_per_image=None if watts is None else round(watts * ms_per_image, 3),
        power_mode=power_mode,
        gpu_mhz=mean("gpu_mhz"),
        cpu_mhz=mean("cpu_mhz"),
        celsius=max(known("celsius"), default=None),
        throttled=any(known("throttled")) if known("throttled") else _clock_fell(readings),
    )


def _clock_fell(readings: Sequence[Reading]) -> bool | None:
    """A governor lowers the clock of an idle GPU; only throttling lowers that of a busy one."""
    clocks = [each.gpu_mhz for each in readings if each.gpu_mhz and (each.gpu_load is None or each.gpu_load >= _BUSY)]
    if not clocks:
        return None
    return min(clocks[clocks.index(max(clocks)) :]) < _CLOCK_FALL * max(clocks)
