"""What this machine is."""

from functools import cache

from edgedet.errors import EdgedetError


def runnable_device(device: str | None) -> str:
    """The device to run on: the one named, if it is here."""
    if device in (None, "cpu"):
        return "cpu"
    raise EdgedetError(f"edgedet cannot run a model on '{device}' here. Use --device cpu.")


@cache
def cpu_name() -> str:
    import cpuinfo

    facts = cpuinfo.get_cpu_info()
    return facts.get("brand_raw") or facts["arch_string_raw"]
