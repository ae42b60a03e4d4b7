"""A run's folder: its settings, its log, its best checkpoint and the state to resume from."""

import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import AliasChoices, Field, PositiveFloat, PositiveInt

from edgedet.checkpoint import read_tensors
from edgedet.errors import EdgedetError
from edgedet.files import write_whole
from edgedet.spec import METADATA_KEY, ModelSpec, StoredRecord
from edgedet.train.curves import draw_curves
from edgedet.train.recipe import Recipe


class RunSettings(StoredRecord):
    """What a run was asked to do, and what it chose."""

    model: str
    spec: ModelSpec
    recipe: Recipe
    crop_wh: tuple[PositiveInt, PositiveInt] | None = None
    data: tuple[str, ...]
    images: str | None = None
    label_layout: str | None = None
    splits: tuple[str, ...] = ()
    val_split: str | None = None
    data_digest: str
    training_images: int
    validation_images: int
    steps: PositiveInt | None
    minutes: PositiveFloat | None
    hardware: str


class TrainingState(StoredRecord):
    """How far a run has come."""

    seconds: float = 0
    progress: float = 0
    loaded: tuple[str, ...] = ()
    trainer: dict[str, Any] = Field(default_factory=dict, validation_alias=AliasChoices("trainer", "learner"))
    """Some files of format 1 use the second name."""
    starting_scores: dict[str, float] = Field(default_factory=dict)
    log: tuple[dict[str, float], ...] = ()


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "best.safetensors"

    @property
    def teacher_features(self) -> Path:
        return self.path / "teacher.fp16"

    @property
    def _settings(self) -> Path:
        return self.path / "settings.json"

    @property
    def _state(self) -> Path:
        return self.path / "resume.safetensors"

    def refuse_if_used(self) -> None:
        """Raise EdgedetError if a new run would replace anything but the settings of a run that never saved."""
        if self._can_resume:
            raise EdgedetError(f"{self.path} already holds a run. Continue it with --resume, or choose another --out.")
        written = [self.best, self._state, self.path / "metrics.csv", self.path / "curves.png"]
        if not self._has_own_settings:
            written.append(self._settings)
        for path in filter(Path.exists, written):
            weights = f" To go on from its weights, give {self.best} as MODEL." if self.best.is_file() else ""
            raise EdgedetError(f"{path} exists, and there is no run to resume there. Choose another --out.{weights}")

    @property
    def _can_resume(self) -> bool:
        return self._state.is_file() and self._settings.is_file()

    @property
    def _has_own_settings(self) -> bool:
        try:
            return bool(RunSettings.from_json(self._settings.read_bytes(), self._settings))
        except (OSError, EdgedetError):
            return False

    def write_settings(self, settings: RunSettings) -> None:
        write_whole(self._settings, json.dumps(settings.model_dump(), indent=2) + "\n")

    def read_settings(self) -> RunSettings:
        if not self._can_resume:
            self.refuse_if_used()
            raise EdgedetError(f"{self.path} holds no run to resume. Leave out --resume to start one.")
        return RunSettings.from_json(self._settings.read_bytes(), self._settings)

    def write_state(self, arrays: dict[str, np.ndarray], state: TrainingState) -> None:
        write_whole(self._state, safetensors.numpy.save(arrays, {f"{METADATA_KEY}_run": state.model_dump_json()}))

    def read_state(self) -> tuple[dict[str, np.ndarray], TrainingState]:
        arrays, metadata = read_tensors(self._state)
        return arrays, TrainingState.from_json(metadata.get(f"{METADATA_KEY}_run", ""), self._state)

    def write_log(self, log: tuple[dict[str, float], ...]) -> None:
        table = io.StringIO()
        writer = csv.DictWriter(table, log[-1])
        writer.writeheader()
        writer.writerows({name: f"{value:.8g}" for name, value in row.items()} for row in log)
        write_whole(self.path / "metrics.csv", table.getvalue())
        write_whole(self.path / "curves.png", draw_curves(log))
