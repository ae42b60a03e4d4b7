"""A run's folder: its settings, its log, its best checkpoint and the state to resume from."""

import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field, PositiveFloat, PositiveInt

from edgedet.checkpoint import read_tensors
from edgedet.errors import EdgedetError
from edgedet.files import write_whole
from edgedet.spec import METADATA_KEY, ModelSpec, StoredRecord
from edgedet.train.curves import draw_curves
from edgedet.train.recipe import Recipe


class RunSettings(StoredRecord):
    model: str
    spec: ModelSpec
    recipe: Recipe
    data: tuple[str, ...]
    data_digest: str
    training_images: int
    validation_images: int
    steps: PositiveInt | None
    minutes: PositiveFloat | None
    hardware: str


class Standing(StoredRecord):
    """How far a run has come."""

    seconds: float = 0
    progress: float = 0
    loaded: tuple[str, ...] = ()
    learner: dict[str, Any] = Field(default_factory=dict)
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
        written = (self.best, self._settings, self._state, self.path / "metrics.csv", self.path / "curves.png")
        if any(path.exists() for path in written):
            raise EdgedetError(f"{self.path} already holds a run. Continue it with --resume, or choose another --out.")

    def write_settings(self, settings: RunSettings) -> None:
        write_whole(self._settings, json.dumps(settings.model_dump(), indent=2) + "\n")

    def read_settings(self) -> RunSettings:
        if not self._state.is_file() or not self._settings.is_file():
            raise EdgedetError(f"{self.path} holds no run to resume. Leave out --resume to start one.")
        return RunSettings.from_json(self._settings.read_bytes(), self._settings)

    def write_state(self, arrays: dict[str, np.ndarray], standing: Standing) -> None:
        write_whole(self._state, safetensors.numpy.save(arrays, {f"{METADATA_KEY}_run": standing.model_dump_json()}))

    def read_state(self) -> tuple[dict[str, np.ndarray], Standing]:
        arrays, metadata = read_tensors(self._state)
        return arrays, Standing.from_json(metadata.get(f"{METADATA_KEY}_run", ""), self._state)

    def write_log(self, log: tuple[dict[str, float], ...]) -> None:
        table = io.StringIO()
        writer = csv.DictWriter(table, log[-1])
        writer.writeheader()
        writer.writerows({name: f"{value:.8g}" for name, value in row.items()} for row in log)
        write_whole(self.path / "metrics.csv", table.getvalue())
        write_whole(self.path / "curves.png", draw_curves(log))
