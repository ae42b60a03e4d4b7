"""What a backend offers for a board: its own timing, a kit to send to it, and findings about its software."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from edgedet.backends.base import Candidates, Engine
from edgedet.devices.readings import Reading
from edgedet.errors import EdgedetError


class FrameTimes(NamedTuple):
    """Whole frames as a board timed them, with one value for each run."""

    timed: str
    """What the times include and leave out."""
    backend: str
    stages_ms: dict[str, list[float]]
    gpu_ms: list[float] | None
    ms_between_runs: float
    readings: list[Reading]
    warnings: list[str]


@runtime_checkable
class TimesFrames(Protocol):
    """A runner in another process that can time whole frames there."""

    def time_frames(self, frames: Sequence[np.ndarray], runs: int, meter_seconds: int) -> FrameTimes:
        """Raises EdgedetError, with the cause, if only the network can be timed there."""


class CheckImage(NamedTuple):
    jpeg: bytes
    expected: Candidates


class Kit(Engine, Protocol):
    """All that a board needs to build, check and time an engine by itself."""

    def checked_with(self, images: Sequence[CheckImage], tolerance: Mapping[str, float], graph_check: str) -> "Kit":
        """Add the images on which the board will check the engine."""


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "absent", "broken"]
    """What is absent is optional, or not for this machine."""
    detail: str


def attempt(name: str, check: Callable[[], object], otherwise: Literal["absent", "broken"] = "broken") -> Finding:
    """What `check` gives, or why it failed."""
    try:
        return Finding(name, "ok", str(check() or "installed"))
    except (EdgedetError, ImportError, OSError, RuntimeError) as error:
        return Finding(name, otherwise, str(error))
