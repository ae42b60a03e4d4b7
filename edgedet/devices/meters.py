"""Takes readings of a desktop GPU, in the background."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from edgedet.devices.cuda import Gpu
from edgedet.devices.readings import Reading

log = logging.getLogger(__name__)

_EVERY_S = 0.1
# NVML's bits for the power cap, and for hardware, thermal and power-brake slowdowns.
_THROTTLE_REASONS = 0x4 | 0x8 | 0x20 | 0x40 | 0x80


@contextmanager
def nvml_readings() -> Iterator[list[Reading]]:
    readings: list[Reading] = []
    try:
        nvml = import_module("pynvml")
        nvml.nvmlInit()
        card = nvml.nvmlDeviceGetHandleByPciBusId(Gpu().bus_id)
    except Exception as error:  # NVML's own class cannot be named if the import failed
        log.warning("Energy was not measured: NVML cannot be used (%s).", error)
        yield readings
        return
    stop = threading.Event()

    def poll() -> None:
        while not stop.wait(_EVERY_S):
            readings.append(_nvml_reading(nvml, card))

    reader = threading.Thread(target=poll)
    reader.start()
    try:
        yield readings
    finally:
        stop.set()
        reader.join()
        nvml.nvmlShutdown()


def _nvml_reading(nvml: ModuleType, card: Any) -> Reading:
    def ask(question: str, *arguments: int) -> Any:
        try:
            return getattr(nvml, f"nvmlDeviceGet{question}")(card, *arguments)
        except nvml.NVMLError:  # many laptop GPUs have no power meter
            return None

    milliwatts, reasons = ask("PowerUsage"), ask("CurrentClocksThrottleReasons")
    return Reading(
        watts=None if milliwatts is None else milliwatts / 1000,
        celsius=ask("Temperature", nvml.NVML_TEMPERATURE_GPU),
        gpu_mhz=ask("ClockInfo", nvml.NVML_CLOCK_SM),
        throttled=None if reasons is None else bool(reasons & _THROTTLE_REASONS),
    )
