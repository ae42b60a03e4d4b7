"""This machine's processor."""

import os
from functools import cache
from pathlib import Path

_CORES = Path("/sys/devices/system/cpu")


@cache
def cpu_name() -> str:
    import cpuinfo

    facts = cpuinfo.get_cpu_info()
    return facts.get("brand_raw") or facts["arch_string_raw"]


def has_offline_cores() -> bool:
    """A Jetson's lower power modes switch some off."""
    try:
        return (_CORES / "online").read_text() != (_CORES / "present").read_text()
    except OSError:
        return False


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
