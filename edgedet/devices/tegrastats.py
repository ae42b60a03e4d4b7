"""Reads the lines of a Jetson's `tegrastats`."""

import re
from statistics import fmean

from edgedet.devices.energy import Reading

COMMAND = ("tegrastats", "--interval", "100")

_WHOLE_BOARD_RAILS = ("POM_5V_IN", "VDD_IN", "VIN")
_RAIL = re.compile(r"\b([A-Z][A-Z0-9_]*) (\d+)(?:mW)?(?:/\d+(?:mW)?){1,2}(?=\s|$)")
_NOT_RAILS = ("RAM", "SWAP", "IRAM", "NC", "VDDQ_VDD2_1V8AO")  # the last is already part of VIN_SYS_5V0
_TEMPERATURE = re.compile(r"\b(\w+)@(-?[\d.]+)C")
_GPU = re.compile(r"GR3D(?:_FREQ)? (?:(\d+)%)?(?:@\[?(\d+))?")
_CPU_CLOCK = re.compile(r"\d+%@(\d+)(?=[,\]])")


def parse(line: str) -> Reading | None:
    """None for a line that is not tegrastats's."""
    rails = {name: int(milliwatts) / 1000 for name, milliwatts in _RAIL.findall(line) if name not in _NOT_RAILS}
    if not rails and not re.search(r"\bRAM \d+/\d+MB", line):
        return None
    # The AGX boards have no meter on their input, and their rails are added up instead.
    watts = next((rails[name] for name in _WHOLE_BOARD_RAILS if name in rails), sum(rails.values()) if rails else None)
    # -256C is a sensor that is switched off, and the Nano's PMIC always says 100C.
    degrees = [float(value) for name, value in _TEMPERATURE.findall(line) if float(value) > -100 and name != "PMIC"]
    gpu, cpu_clocks = _GPU.search(line), list(map(int, _CPU_CLOCK.findall(line)))
    return Reading(
        watts=watts,
        celsius=max(degrees, default=None),
        gpu_load=int(gpu[1]) / 100 if gpu and gpu[1] else None,
        gpu_mhz=int(gpu[2]) if gpu and gpu[2] else None,
        cpu_mhz=fmean(cpu_clocks) if cpu_clocks else None,
    )
