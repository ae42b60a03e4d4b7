"""The boards that edgedet knows, as data."""

from functools import cache
from pathlib import Path

import yaml

from edgedet.errors import EdgedetError
from edgedet.spec import Precision, Record


class Profile(Record):
    name: str
    title: str
    soc: str | None = None
    words: str
    sm: str
    fast: tuple[Precision, ...]
    oldest_tensorrt: str
    tensorrt: str
    dla_cores: int
    peak: dict[Precision, float]
    gb_per_s: float
    memory_gb: float


@cache
def profiles() -> dict[str, Profile]:
    listed = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    return {name: Profile(name=name, **facts) for name, facts in listed.items()}


def profile_named(name: str) -> Profile:
    if name not in profiles():
        raise EdgedetError(
            f"There is no device '{name}'. Choose cpu, cuda, jetson, rtx or a board: {', '.join(profiles())}."
        )
    return profiles()[name]


def recognise(model_name: str, soc: str | None) -> Profile | None:
    alike = [profile for profile in profiles().values() if profile.soc == soc]
    named = [profile for profile in alike if profile.words.lower() in model_name.lower()]
    return next(iter(named or (alike if soc else [])), None)


def fast_precisions(sm: str | None) -> tuple[Precision, ...]:
    """What beats FP32 goes with the architecture, so a GTX 1070 is as the 1080 Ti."""
    return next((profile.fast for profile in profiles().values() if profile.sm == sm), ("fp16", "int8"))
