"""How to train: everything but the model, the data and the budget."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from edgedet.catalog import MODELS_DIR
from edgedet.errors import EdgedetError
from edgedet.spec import Record


class Augmentation(Record):
    flip: bool = True
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.6, 1.6)
    stretch: float = Field(default=1.3, ge=1)
    colour: float = Field(default=0.3, ge=0, lt=1)
    mosaic: float = Field(default=0.3, ge=0, le=1)
    mixup: float = Field(default=0, ge=0, le=1)
    calm_end: float = Field(default=0.15, ge=0, le=1)


class Teacher(Record):
    model: str = "vit_small_patch14_reg4_dinov2.lvd142m"
    layers: dict[str, PositiveFloat] = Field(min_length=1)


class Recipe(Record):
    """docs/training.md describes each field."""

    size: str | None = None
    classes: tuple[str, ...] = ()
    anchors: Literal["fit", "keep"] = "fit"
    candidates: int | None = Field(default=None, ge=1, le=1024)
    epochs: int = Field(default=0, ge=0)
    steps: PositiveInt = 1000
    batch_size: int = Field(default=16, ge=2)
    optimiser: Literal["adamw", "muon", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 2e-3
    backbone_rate_scale: PositiveFloat = 0.25
    weight_decay: NonNegativeFloat = 0.05
    warmup_steps: int = Field(default=40, ge=0)
    drops: dict[PositiveInt, PositiveFloat] | None = None
    clip_norm: PositiveFloat = 10
    average_span: float = Field(default=0.04, ge=0, le=1)
    loss: Literal["quality", "multibox", "squeezedet"] | None = None
    balance: float = Field(default=0, ge=0, le=1)
    small_start: float = Field(default=1, ge=0.25, le=1)
    freeze: tuple[str, ...] = ()
    augmentation: Augmentation = Augmentation()
    teacher: Teacher | None = None
    seed: int = Field(default=0, ge=0)


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((MODELS_DIR / "recipes").glob("*.yaml"))}


def read_recipe(name: str | Path) -> Recipe:
    """A YAML file, or a shipped recipe by name."""
    path = shipped_recipes().get(str(name), Path(name))
    if not path.is_file():
        raise EdgedetError(f"There is no recipe {name}. Give a YAML file or one of: {', '.join(shipped_recipes())}.")
    try:
        return Recipe.parse(yaml.safe_load(path.read_bytes()) or {}, path)
    except (yaml.YAMLError, RecursionError) as error:
        raise EdgedetError(f"{path} is not valid YAML: {error}") from error
