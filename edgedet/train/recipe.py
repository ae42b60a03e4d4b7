"""How to train: everything but the model, the data and the budget."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from edgedet.catalog import MODELS_DIR
from edgedet.errors import EdgedetError
from edgedet.spec import Record

_PatchCount = Annotated[int, Field(ge=4, le=64)]


class Augmentation(Record):
    flip: bool = True
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.6, 1.6)
    stretch: float = Field(default=1.3, ge=1)
    colour: float = Field(default=0.3, ge=0, lt=1)
    mosaic: float = Field(default=0.3, ge=0, le=1)
    mixup: float = Field(default=0, ge=0, le=1)
    stronger_from_epoch: PositiveInt | None = None
    calm_end: float = Field(default=0.15, ge=0, le=1)


class Teacher(Record):
    model: str = "vit_small_patch14_reg4_dinov2.lvd142m"
    layers: dict[str, PositiveFloat] = Field(min_length=1)
    patches: tuple[_PatchCount, _PatchCount] = (20, 16)


class Recipe(Record):
    """docs/training.md describes each field."""

    size: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None
    crops: bool = False
    pretrained: bool = True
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
    gpu_images: bool = False
    compile: bool = False
    seed: int = Field(default=0, ge=0)


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((MODELS_DIR / "recipes").glob("*.yaml"))}


def read_recipe(name: str | Path, usual: Recipe | None = None) -> Recipe:
    """Read a YAML file, or a shipped recipe by name.

    The fields that it leaves out come from `usual`, unless it says `inherit: false`.
    """
    path = shipped_recipes().get(str(name), Path(name))
    if not path.is_file():
        raise EdgedetError(f"There is no recipe {name}. Give a YAML file or one of: {', '.join(shipped_recipes())}.")
    try:
        fields = yaml.safe_load(path.read_bytes()) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise EdgedetError(f"{path} is not valid YAML: {error}") from error
    except OSError as error:
        raise EdgedetError(f"Cannot read {path}: {error.strerror}.") from error
    if not isinstance(fields, dict):
        raise EdgedetError(f"{path} is not a recipe. It should hold lines such as `batch_size: 8`.")
    if not isinstance(inherit := fields.pop("inherit", True), bool):
        raise EdgedetError(f"{path} is not valid. inherit: it should be true or false.")
    own = Recipe.parse(fields, path)
    return _overridden(usual, own) if usual and inherit else own


def _overridden(usual: Recipe, own: Recipe) -> Recipe:
    """`usual`, with each field that `own` states."""
    changes: dict[str, Any] = own.model_dump(exclude_unset=True)
    stated = changes.get("augmentation", {})
    if stated.keys() & {"zoom", "mixup"}:  # they must then hold for the whole run
        stated.setdefault("stronger_from_epoch", None)
    changes["augmentation"] = usual.augmentation.replace(**stated)
    # A run lasts the longer of epochs and steps, so a stated length must not lose to an inherited one.
    if "steps" in changes:
        changes.setdefault("epochs", 0)
    elif own.epochs:
        changes["steps"] = own.steps if own.drops else 1
    return usual.replace(**changes)
