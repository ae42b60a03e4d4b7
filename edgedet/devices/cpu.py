"""This machine's processor."""

import os
from functools import cache


@cache
def cpu_name() -> str:
    import cpuinfo

    facts = cpuinfo.get_cpu_info()
    return facts.get("brand_raw") or facts["arch_string_raw"]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
