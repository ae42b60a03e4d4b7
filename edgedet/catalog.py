"""The architectures and shipped weights that can be named, read without torch."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from edgedet.errors import EdgedetError
from edgedet.spec import ModelSpec

MODELS_DIR = Path(str(files("edgedet.models")))


@cache
def architectures() -> dict[str, dict[str, Any]]:
    return yaml.safe_load((MODELS_DIR / "architectures.yaml").read_bytes())["architectures"]


def shipped_weights() -> dict[str, Path]:
    return {path.stem: path for path in sorted((MODELS_DIR / "weights").glob("*.safetensors"))}


def sample_photos() -> list[Path]:
    return sorted((MODELS_DIR / "photos").glob("*.jpg"))


def architecture(name: str) -> dict[str, Any]:
    if name not in architectures():
        raise EdgedetError(f"There is no architecture '{name}'. This edgedet has: {', '.join(architectures())}.")
    return architectures()[name]


def default_spec(name: str) -> ModelSpec:
    """An untrained architecture in its paper's headline setting."""
    return ModelSpec.parse({"architecture": name, **architecture(name)["spec"]}, name)
