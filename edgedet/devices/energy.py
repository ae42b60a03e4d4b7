"""Power, clocks and temperature while a model runs."""

from collections.abc import Sequence

from edgedet.devices.readings import Reading, energy_fields
from edgedet.spec import Record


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
    return Energy(**energy_fields(readings, source, ms_per_image, power_mode))
