"""This machine's processor."""

from functools import cache


@cache
def cpu_name() -> str:
    import cpuinfo

    facts = cpuinfo.get_cpu_info()
    return facts.get("brand_raw") or facts["arch_string_raw"]
