"""What a Jetson says about itself. This file also runs on a board, on Python 3.6."""

import re
from typing import NamedTuple, Optional

from edgedet.devices.shell import Shell


class Jetson(NamedTuple):
    """A container may hide any of these."""

    name: str
    soc: Optional[str]
    l4t: Optional[str]
    memory_mib: Optional[int]
    """The GPU shares it."""


def read_jetson(shell: Shell) -> Optional[Jetson]:
    """None on any other machine."""
    release = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", shell.output_of("cat", "/etc/nv_tegra_release"))
    soc = re.search(r"tegra\d+", shell.output_of("cat", "/proc/device-tree/compatible"))
    if not release and not soc:
        return None
    memory = re.search(r"MemTotal:\s*(\d+)", shell.output_of("cat", "/proc/meminfo"))
    return Jetson(
        shell.output_of("cat", "/proc/device-tree/model").strip("\0\n "),
        soc[0] if soc else None,
        ".".join(release.groups()) if release else None,
        int(memory[1]) // 1024 if memory else None,
    )


def power_mode(shell: Shell) -> Optional[str]:
    """Read a Jetson's power mode. edgedet never changes it."""
    found = re.search(r"NV Power Mode: *(.+)", shell.run(["nvpmodel", "-q"]).output)
    return found[1].strip() if found else None
