"""A training run from start to finish."""

import hashlib
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgedet import catalog
from edgedet.data import roles
from edgedet.data.reader import read_usable_dataset
from edgedet.errors import EdgedetError
from edgedet.nets.registry import create_network
from edgedet.train.fitting import fit_spec
from edgedet.train.folder import RunFolder, RunSettings, Standing
from edgedet.train.hardware import training_hardware
from edgedet.train.learner import Learner
from edgedet.train.loop import Loop, OnStep, best_row
from edgedet.train.recipe import Recipe, read_recipe
from edgedet.train.start import starting_network, starting_point
from edgedet.train.teacher import write_teacher_features

log = logging.getLogger(__name__)

_MOST_VALIDATION_IMAGES = 2000
_VALIDATION_IMAGES_PER_MINUTE = 25


@dataclass(frozen=True)
class TrainingResult:
    checkpoint: Path
    epochs: float
    minutes: float
    map50: float
    map50_95: float


def train(
    model: str,
    data: Sequence[Path],
    out: Path,
    *,
    images: Path | None = None,
    splits: Sequence[str] = (),
    val_split: str | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    recipe: str | Path | None = None,
    size: str | None = None,
    init: str | Path | None = None,
    resume: bool = False,
    device: str | None = None,
    on_step: OnStep = lambda progress, line: None,
) -> TrainingResult | None:
    """Train into the folder `out`. Under torchrun, only the leading process gets a result."""
    started, folder = time.monotonic(), RunFolder(Path(out))
    if epochs is not None and minutes is not None:
        raise EdgedetError("Give --epochs or --minutes, not both.")
    earlier = folder.read_settings() if resume else None
    if not resume:
        folder.refuse_if_used()
    spec, checkpoint = starting_point(model, init)
    usual = earlier.recipe if earlier else read_recipe(catalog.architecture(spec.architecture)["recipe"])
    chosen = read_recipe(recipe) if recipe else usual
    datasets = [read_usable_dataset(path, images) for path in data]
    training, validation = roles.training_and_validation(datasets, splits, val_split)
    validation = sorted(validation, key=roles.fingerprint)  # a fair shuffle, should only some be used
    digest = hashlib.sha256("".join(map(roles.fingerprint, training + validation)).encode()).hexdigest()
    spec = fit_spec(spec, chosen, datasets, training, size)

    with training_hardware(device) as hardware:
        settings = RunSettings.parse(
            {
                "model": model,
                "spec": spec,
                "recipe": chosen,
                "data": [str(path) for path in data],
                "data_digest": digest,
                "training_images": len(training),
                "validation_images": min(len(validation), _most_validation_images(minutes)),
                "steps": None if minutes is not None else _steps(epochs, chosen, len(training), hardware.processes),
                "minutes": minutes,
                "hardware": str(hardware),
            },
            "A setting",
        )
        if earlier:
            settings = _resumed(earlier, settings, folder, new_budget=bool(epochs or minutes))
            arrays, standing = folder.read_state()
            learner = Learner(create_network(settings.spec), set(standing.loaded), settings.recipe, hardware)
            learner.restore(arrays, standing.learner)
        else:
            network, loaded = starting_network(spec, checkpoint, chosen.seed)
            learner, standing = Learner(network, loaded, chosen, hardware), Standing(loaded=tuple(sorted(loaded)))
        validation = validation[: settings.validation_images]
        if hardware.leads:
            if chosen.teacher and not (resume and folder.teacher_features.exists()):
                write_teacher_features(chosen.teacher.model, training, folder.teacher_features, hardware)
            folder.write_settings(settings)
            counts = (len(training), len(settings.spec.classes), len(validation))
            log.info("Training on %d images of %d classes and validating on %d (%s).", *counts, hardware)
        loop = Loop(learner, settings, standing, folder, started)
        loop.run(training, validation, on_step if hardware.leads else lambda progress, line: None)
    if not hardware.leads:
        return None
    best, last = best_row(loop.standing.log), loop.standing.log[-1]
    return TrainingResult(folder.best, last["epoch"], last["seconds"] / 60, best["map50"], best["map50_95"])


def _most_validation_images(minutes: float | None) -> int:
    """Validation must not eat a short budget."""
    affordable = _MOST_VALIDATION_IMAGES if minutes is None else max(50, round(_VALIDATION_IMAGES_PER_MINUTE * minutes))
    return min(affordable, _MOST_VALIDATION_IMAGES)


def _steps(epochs: int | None, recipe: Recipe, images: int, processes: int) -> int:
    per_epoch = images / (recipe.batch_size * processes)
    return max(recipe.steps, math.ceil(recipe.epochs * per_epoch)) if epochs is None else math.ceil(epochs * per_epoch)


def _resumed(earlier: RunSettings, asked: RunSettings, folder: RunFolder, *, new_budget: bool) -> RunSettings:
    before, now = ((each.spec.architecture, each.spec.options) for each in (earlier, asked))
    differences = {
        f"the model {earlier.model}": before != now,
        f"other images or labels, from {', '.join(earlier.data)}": earlier.data_digest != asked.data_digest,
        "another recipe": earlier.recipe != asked.recipe,
    }
    for cause, differs in differences.items():
        if differs:
            raise EdgedetError(
                f"The run in {folder.path} began with {cause}. Resume it with the same, or start a new run from its "
                f"weights: edgedet train {folder.best} --data PATH --out DIR"
            )
    return earlier.replace(steps=asked.steps, minutes=asked.minutes) if new_budget else earlier
