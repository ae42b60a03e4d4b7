"""How a network wants its pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgedet.arguments import as_list
from edgedet.errors import EdgedetError

Triple = tuple[float, float, float]
Numbers = str | float | Sequence[float]
"""One number or three: 127, "123.7,116.3,103.5" or a list."""
COLOURS = ("rgb", "bgr")


@dataclass(frozen=True)
class Normalisation:
    """The network takes (pixel - mean) / spread. Both are for red, green and blue from 0 to 255, in that order."""

    mean: Triple = (0, 0, 0)
    spread: Triple = (1, 1, 1)
    colour: str = "rgb"
    """The order of the network's channels."""

    def apply(self, bgr: np.ndarray) -> np.ndarray:
        """From a batch of frames to the network's planes."""
        rgb = (bgr[..., ::-1] - np.array(self.mean, np.float32)) / np.array(self.spread, np.float32)
        return np.ascontiguousarray((rgb if self.colour == "rgb" else rgb[..., ::-1]).transpose(0, 3, 1, 2))

    def with_other_colour(self) -> "Normalisation":
        return replace(self, colour="bgr" if self.colour == "rgb" else "rgb")


NORMALISATIONS = {
    "unit": Normalisation(spread=(255, 255, 255)),
    "imagenet": Normalisation((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "none": Normalisation(),
}


def from_flags(name: str | None, mean: Numbers | None, std: Numbers | None) -> Normalisation | None:
    """What --normalise, or --mean and --std, ask for. None if none was given."""
    if name not in (None, *NORMALISATIONS):
        raise EdgedetError(f"--normalise takes {', '.join(NORMALISATIONS)}; not {name!r}.")
    if mean is None and std is None:
        return NORMALISATIONS[name] if name else None
    if name or mean is None or std is None:
        raise EdgedetError("Give either --normalise, or both --mean and --std.")
    means, spreads = _triple(mean, "--mean"), _triple(std, "--std")
    if min(spreads) <= 0:
        raise EdgedetError(f"--std must be above 0, not {std!r}.")
    # Many recipes write both for pixels from 0 to 1. No network wants its pixels magnified past 255.
    unit = 255 if max(spreads) <= 1 and max(means) <= 1 and (max(spreads) < 1 or max(means) > 0) else 1
    return Normalisation(_scaled(means, unit), _scaled(spreads, unit))


def _triple(given: Numbers, flag: str) -> list[float]:
    try:
        values = list(map(float, given.split(",") if isinstance(given, str) else as_list(given)))
    except (TypeError, ValueError):
        values = []
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise EdgedetError(f"{flag} takes three numbers for red, green and blue, such as 127,127,127; not {given!r}.")
    return values * (3 // len(values))


def _scaled(values: list[float], factor: float) -> Triple:
    red, green, blue = (value * factor for value in values)
    return red, green, blue
