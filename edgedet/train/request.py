"""The arguments of `train`, checked and put in one form."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveFloat, PositiveInt, model_validator

from edgedet import catalog
from edgedet.arguments import size_text
from edgedet.errors import EdgedetError
from edgedet.spec import Record
from edgedet.train.recipe import Recipe, read_recipe

Paths = str | Path | Sequence[str | Path]
Names = str | Sequence[str]
"""A list, or one string with commas between the names."""


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_paths(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value or ()


def _as_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value or ()


_Text = Annotated[str | None, BeforeValidator(_as_text)]
_Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]


class TrainingRequest(Record):
    model: _Text
    data: Annotated[tuple[Path, ...], BeforeValidator(_as_paths)]
    out: Path
    images: Path | None
    label_layout: str | None
    splits: _Names
    val_split: str | None
    classes: _Names
    epochs: PositiveInt | None
    minutes: PositiveFloat | None
    recipe: _Text
    size: tuple[int, int] | None
    init: _Text

    @model_validator(mode="after")
    def _has_one_budget(self) -> "TrainingRequest":
        if self.epochs and self.minutes:
            raise EdgedetError("Give --epochs or --minutes, not both.")
        return self

    @property
    def chosen_size(self) -> tuple[int, int] | None:
        """The size that was asked for, as an option or after the architecture's name."""
        return self.size or catalog.size_in_name(self.model or "")

    def chosen_recipe(self, usual: Recipe) -> Recipe:
        """`usual`, overridden by the recipe file, and that by the size and the classes that were asked for."""
        recipe = read_recipe(self.recipe, usual) if self.recipe else usual
        size = size_text(self.chosen_size) if self.chosen_size else recipe.size
        return recipe.replace(size=size, classes=self.classes or recipe.classes)
