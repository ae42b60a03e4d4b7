"""The architectures and shipped weights that can be named, read without torch."""

import re
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from safetensors import safe_open

from edgedet.arguments import Size, size_text
from edgedet.errors import EdgedetError
from edgedet.spec import METADATA_KEY, ModelSpec

MODELS_DIR = Path(str(files("edgedet.models")))
SMALLEST_SIDE, LARGEST_SIDE = 64, 4096
MOST_CLASSES = 2000


@cache
def architectures() -> dict[str, dict[str, Any]]:
    return yaml.load((MODELS_DIR / "architectures.yaml").read_bytes(), yaml.CSafeLoader)["architectures"]


def shipped_weights() -> dict[str, Path]:
    return {path.stem: path for path in sorted((MODELS_DIR / "weights").glob("*.safetensors"))}


@dataclass(frozen=True)
class Listing:
    """One model that can be named. Only shipped weights have a file, a cost and a score."""

    name: str
    trained: bool
    input_wh: tuple[int, int]
    classes: int
    summary: str
    options: dict[str, list[str]] = field(default_factory=dict)
    megabytes: float | None = None
    million_macs: int | None = None
    frame_ms: float | None = None
    """As docs/benchmarking.md measured it."""
    score: float | None = None
    metric: str | None = None


def list_models() -> list[Listing]:
    """The shipped weights, with the one to try first at the top, and then the architectures."""
    listed = []
    for name, facts in yaml.safe_load((MODELS_DIR / "weights.yaml").read_bytes()).items():
        path = shipped_weights()[name]
        with safe_open(path, "numpy") as file:
            spec = ModelSpec.from_json(file.metadata()[METADATA_KEY], path)
        megabytes = round(path.stat().st_size / 1e6, 1)
        listed.append(Listing(name, True, spec.input_wh, len(spec.classes), megabytes=megabytes, **facts))
    for name, entry in architectures().items():
        spec = default_spec(name)
        listed.append(
            Listing(name, False, spec.input_wh, len(spec.classes), entry["summary"], entry.get("options", {}))
        )
    return listed


def sample_photos() -> list[Path]:
    return sorted((MODELS_DIR / "photos").glob("*.jpg"))


def architecture(name: str) -> dict[str, Any]:
    if name not in architectures():
        raise EdgedetError(f"There is no architecture '{name}'. This edgedet has: {', '.join(architectures())}.")
    return architectures()[name]


def is_ours(spec: ModelSpec) -> bool:
    """Whether the architecture is one of edgedet's, and not another tool's."""
    return spec.architecture in architectures()


def chosen_options(spec: ModelSpec) -> dict[str, str]:
    """Each option of the spec's architecture with its value, also where the spec does not state it."""
    entry = architecture(spec.architecture)
    choices = entry.get("options", {})
    for key, value in spec.options.items():
        if value not in choices.get(key, ()):
            raise EdgedetError(f"This edgedet's {spec.architecture} has no setting {key}={value}. Upgrade edgedet.")
    return {key: values[0] for key, values in choices.items()} | entry.get("unstated", {}) | spec.options


def default_spec(name: str) -> ModelSpec:
    """An untrained architecture in its paper's headline setting, changed by any `:key=value,...` after its name."""
    base, _, listed = name.partition(":")
    entry = architecture(base)
    choices = entry.get("options", {})
    defaults = {key: values[0] for key, values in choices.items()}
    spec = ModelSpec.parse({"architecture": base, "options": defaults, **entry["spec"]}, name)
    for key, _, value in (setting.strip().partition("=") for setting in listed.split(",") if setting):
        if key == "size":
            spec = resized(spec, value)
        elif key == "classes" and value.isdecimal() and 0 < int(value) <= MOST_CLASSES:
            numbered = tuple(f"class{place}" for place in range(int(value)))
            spec = spec if len(numbered) == len(spec.classes) else spec.replace(classes=numbered)
        elif value in choices.get(key, ()):
            spec = spec.replace(options={**spec.options, key: value})
        else:
            known = ["size=WxH", f"classes=1..{MOST_CLASSES}", *(f"{k}={'|'.join(v)}" for k, v in choices.items())]
            raise EdgedetError(f"{base} has no setting {key}={value}. It has: {', '.join(known)}.")
    return spec


def size_in_name(name: str) -> tuple[int, int] | None:
    """The size that follows an architecture's name, as in edgedet-n:size=640x640. None if there is none."""
    base, _, listed = name.partition(":")
    sizes = re.findall(r"(?:^|,)\s*size=([^,]*)", listed) if base in architectures() else []
    return parse_size(sizes[-1]) if sizes else None


def resized(spec: ModelSpec, size: Size) -> ModelSpec:
    """The spec at another size, as the backbone sees it. DualNet's input is larger, for its auxiliary path."""
    return spec.replace(input_wh=[round(side * input_scale(spec)) for side in parse_size(size)])


def parse_size(size: Size) -> tuple[int, int]:
    """The width and the height. Raises EdgedetError if they are not whole numbers within the limits."""
    text = size_text(size)
    written = re.fullmatch(r"(\d{1,6})(?:x(\d{1,6}))?", text.strip().lower())
    sides = [int(written[1]), int(written[2] or written[1])] if written else [0]
    if not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in sides):
        raise EdgedetError(
            f"A size is WIDTHxHEIGHT, such as 640x384, from {SMALLEST_SIDE} to {LARGEST_SIDE}; not '{size}'."
        )
    return sides[0], sides[1]


def input_scale(spec: ModelSpec) -> float:
    """Input pixels per backbone pixel."""
    return architecture(spec.architecture).get("input_scale", 1)
