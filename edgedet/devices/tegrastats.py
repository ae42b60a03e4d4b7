"""Runs and reads a Jetson's `tegrastats`. This file also runs on a board, on Python 3.6."""

import re
import subprocess
import threading
from contextlib import contextmanager
from statistics import mean
from typing import Iterator, List, Optional, Sequence

from edgedet.devices.readings import Reading
from edgedet.devices.shell import Shell, kill_with_children

# tegrastats shows the GPU's clock only to root, but anyone may read it in sysfs. So it is added to each line.
_METER = r"""
clock=$(ls /sys/class/devfreq/*/cur_freq 2>/dev/null | grep -E '(gpu|g[apv]1[01]b)[^/]*/cur_freq' | head -n 1)
tegrastats --interval 100 2>/dev/null | while read -r line; do
  [ -r "$clock" ] && read -r hz < "$clock"; echo "$line GPU_HZ $hz"
done"""

_WHOLE_BOARD_RAILS = ("POM_5V_IN", "VDD_IN", "VIN")
_RAIL = re.compile(r"\b([A-Z][A-Z0-9_]*) (\d+)(?:mW)?(?:/\d+(?:mW)?){1,2}(?=\s|$)")
_NOT_RAILS = ("RAM", "SWAP", "IRAM", "NC", "VDDQ_VDD2_1V8AO")  # the last is already part of VIN_SYS_5V0
_TEMPERATURE = re.compile(r"\b(\w+)@(-?[\d.]+)C")
_GPU = re.compile(r"GR3D(?:_FREQ)? (?:(\d+)%)?(?:@\[?(\d+))?")
_GPU_HZ = re.compile(r"GPU_HZ (\d+)")
_CPU_CLOCK = re.compile(r"\d+%@(\d+)(?=[,\]])")


def metering(command: Sequence[str]) -> List[str]:
    """The command, with tegrastats's lines among its own. Their order shows which were read while it worked."""
    return ["sh", "-c", f'{_METER} & "$@"; status=$?; kill $! 2>/dev/null; exit $status', "sh", *command]


def one_reading(shell: Shell) -> Optional[Reading]:
    return parse(shell.run(["timeout", "5", "sh", "-c", f"{_METER} | head -n 1"]).output)


@contextmanager
def readings() -> Iterator[List[Reading]]:
    """Take readings on this machine, in the background."""
    taken: List[Reading] = []
    with subprocess.Popen(
        ["sh", "-c", _METER], stdout=subprocess.PIPE, errors="replace", start_new_session=True
    ) as process:
        reader = threading.Thread(target=lambda: taken.extend(filter(None, map(parse, process.stdout or ()))))
        reader.start()
        try:
            yield taken
        finally:
            kill_with_children(process)  # never `tegrastats --stop`, which would end the owner's too
            reader.join()


def parse(line: str) -> Optional[Reading]:
    """None for a line that is not tegrastats's."""
    rails = {name: int(milliwatts) / 1000 for name, milliwatts in _RAIL.findall(line) if name not in _NOT_RAILS}
    if not rails and not re.search(r"\bRAM \d+/\d+MB", line):
        return None
    # The AGX boards have no meter on their input, and their rails are added up instead.
    watts = next((rails[name] for name in _WHOLE_BOARD_RAILS if name in rails), sum(rails.values()) if rails else None)
    # -256C is a sensor that is switched off, and the Nano's PMIC always says 100C.
    degrees = [float(value) for name, value in _TEMPERATURE.findall(line) if float(value) > -100 and name != "PMIC"]
    gpu, cpu_clocks = _GPU.search(line), list(map(int, _CPU_CLOCK.findall(line)))
    hz = _GPU_HZ.search(line)
    return Reading(
        watts=watts,
        celsius=max(degrees, default=None),
        gpu_load=int(gpu[1]) / 100 if gpu and gpu[1] else None,
        gpu_mhz=int(gpu[2]) if gpu and gpu[2] else int(hz[1]) / 1e6 if hz else None,
        cpu_mhz=mean(cpu_clocks) if cpu_clocks else None,
    )
