"""A training run from start to finish."""

import hashlib
import logging
import math
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from edgedet import catalog
from edgedet.arguments import Size
from edgedet.checkpoint import Checkpoint
from edgedet.data import roles
from edgedet.data.dataset import Dataset, Sample, class_places
from edgedet.data.reader import read_datasets
from edgedet.errors import EdgedetError
from edgedet.files import reserved_folder
from edgedet.nets.registry import create_network
from edgedet.train.fitting import crop_size, fit_spec
from edgedet.train.folder import RunFolder, RunSettings, TrainingState
from edgedet.train.hardware import Hardware, is_leading_process, training_hardware
from edgedet.train.loop import Loop, OnStep, best_row, starting_validation
from edgedet.train.recipe import Recipe, read_recipe
from edgedet.train.request import Names, Paths, TrainingRequest
from edgedet.train.resuming import resumed_request, resumed_settings
from edgedet.train.start import starting_network, starting_point
from edgedet.train.teacher import write_teacher_features
from edgedet.train.trainer import Trainer

log = logging.getLogger(__name__)

LEAST_USEFUL_AP50 = 0.05


@dataclass(frozen=True)
class TrainingResult:
    checkpoint: Path
    epochs: float
    minutes: float
    map50: float
    map50_95: float
    input_wh: tuple[int, int]
    classes: tuple[str, ...]


@dataclass(frozen=True)
class _Data:
    sets: list[Dataset]
    training: list[Sample]
    validation: list[Sample]

    @classmethod
    def read(cls, request: TrainingRequest) -> "_Data":
        sets = read_datasets(request.data, request.images, layout=request.label_layout)
        training, validation = roles.training_and_validation(sets, request.splits, request.val_split)
        return cls(sets, training, sorted(validation, key=roles.fingerprint))  # shuffled, as only some may be used

    @property
    def digest(self) -> str:
        return hashlib.sha256("".join(map(roles.fingerprint, self.training + self.validation)).encode()).hexdigest()


def train(
    model: str | Path | None = None,
    data: Paths = (),
    out: str | Path | None = None,
    *,
    images: str | Path | None = None,
    label_layout: str | None = None,
    splits: Names = (),
    val_split: str | None = None,
    classes: Names | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    recipe: str | Path | None = None,
    size: Size | None = None,
    init: str | Path | None = None,
    resume: bool = False,
    device: str | None = None,
    on_step: OnStep = lambda progress, line: None,
) -> TrainingResult | None:
    """Train `model` on one or more data sets, and write the run to the folder `out`.

    With `resume`, only `out` is needed. Raises EdgedetError for wrong input. Under torchrun, only the leading process
    gets a result.
    """
    started = time.monotonic()
    request = TrainingRequest.parse(
        {
            "model": model,
            "data": data,
            "out": out,
            "images": images,
            "label_layout": label_layout,
            "splits": splits,
            "val_split": val_split,
            "classes": classes,
            "epochs": epochs,
            "minutes": minutes,
            "recipe": recipe,
            "size": None if size is None else catalog.parse_size(size),
            "init": init,
        },
        "A setting of train",
    )
    folder = RunFolder(request.out)
    with reserved_folder(folder.path) if is_leading_process() else nullcontext():
        if not resume:
            folder.refuse_if_used()
        earlier = folder.read_settings() if resume else None
        with training_hardware(device) as hardware:
            if earlier:
                labelled, settings, trainer, state = _resume(request, earlier, folder, hardware)
            else:
                labelled, settings, trainer, state = _begin(request, hardware)
            if hardware.leads:
                _describe(settings, state)
                teacher = settings.recipe.teacher
                if teacher and not (resume and folder.teacher_features.exists()):
                    write_teacher_features(teacher, labelled.training, folder.teacher_features, hardware)
                folder.write_settings(settings)
            loop = Loop(trainer, settings, state, folder, started)
            validation = labelled.validation[: settings.validation_images]
            loop.run(labelled.training, validation, on_step if hardware.leads else lambda progress, line: None)
    return _result(settings, loop.state, folder) if hardware.leads else None


def _begin(request: TrainingRequest, hardware: Hardware) -> tuple[_Data, RunSettings, Trainer, TrainingState]:
    if not request.model or not request.data:
        raise EdgedetError("Training needs a model and data: edgedet train MODEL --data PATH --out DIR")
    spec, checkpoint = starting_point(request.model, request.init)
    recipe = request.chosen_recipe(read_recipe(catalog.architecture(spec.architecture)["recipe"]))
    data = _Data.read(request)
    known = checkpoint.spec.classes if checkpoint and checkpoint.spec.trained else ()
    spec = fit_spec(spec, recipe, data.sets, data.training, known, request.minutes)
    network, loaded = starting_network(spec, checkpoint, recipe.seed, pretrained=recipe.pretrained)
    trainer = Trainer(network, loaded, recipe, hardware)
    scored = _knows_a_class(checkpoint, spec.classes) and hardware.leads
    validation_images, scores = starting_validation(trainer.averaged, data.validation, request.minutes, scored=scored)
    settings = RunSettings(
        model=request.model,
        spec=spec,
        recipe=recipe,
        crop_wh=crop_size(spec, recipe, data.training),
        data=tuple(str(path.absolute()) for path in request.data),
        images=str(request.images.absolute()) if request.images else None,
        label_layout=request.label_layout,
        splits=request.splits,
        val_split=request.val_split,
        data_digest=data.digest,
        training_images=len(data.training),
        validation_images=validation_images,
        steps=_steps(request, recipe, len(data.training), hardware),
        minutes=request.minutes,
        hardware=str(hardware),
    )
    return data, settings, trainer, TrainingState(loaded=tuple(sorted(loaded)), starting_scores=scores)


def _resume(
    request: TrainingRequest, earlier: RunSettings, folder: RunFolder, hardware: Hardware
) -> tuple[_Data, RunSettings, Trainer, TrainingState]:
    request = resumed_request(request, earlier)
    data = _Data.read(request)
    steps = _steps(request, earlier.recipe, len(data.training), hardware)
    settings = resumed_settings(request, earlier, data.digest, steps)
    arrays, state = folder.read_state()
    trainer = Trainer(create_network(settings.spec), set(state.loaded), settings.recipe, hardware)
    trainer.restore(arrays, state.trainer)
    return data, settings.replace(hardware=str(hardware)), trainer, state


def _knows_a_class(checkpoint: Checkpoint | None, classes: tuple[str, ...]) -> bool:
    return bool(checkpoint and checkpoint.spec.trained and class_places(classes, checkpoint.spec.classes).max() >= 0)


def _steps(request: TrainingRequest, recipe: Recipe, images: int, hardware: Hardware) -> int | None:
    """The length of the run, or None if it is given in minutes."""
    if request.minutes:
        return None
    per_epoch = images / (recipe.batch_size * hardware.processes)
    if request.epochs:
        return math.ceil(request.epochs * per_epoch)
    return max(recipe.steps, math.ceil(recipe.epochs * per_epoch))


def _describe(settings: RunSettings, state: TrainingState) -> None:
    budget = f"{settings.minutes:g} minutes" if settings.minutes else f"{settings.steps:,} steps"
    crops = ", trained on crops of {}x{}".format(*settings.crop_wh) if settings.crop_wh else ""
    log.info("Training %s for %s (%s).", settings.model, budget, settings.hardware)
    log.info(
        "Data: %d classes, %d images to train on and %d to validate on.",
        len(settings.spec.classes),
        settings.training_images,
        settings.validation_images,
    )
    log.info("Input: %dx%d%s. To change it, give --size.", *settings.spec.input_wh, crops)
    if state.trainer:
        log.info("Resuming after %d steps.", state.trainer["steps"])
    elif scores := state.starting_scores:
        log.info("Before training: AP50 %.3f, AP50:95 %.3f", scores["map50"], scores["map50_95"])


def _result(settings: RunSettings, state: TrainingState, folder: RunFolder) -> TrainingResult:
    best, last, spec = best_row(state.log), state.log[-1], settings.spec
    if best["map50"] < LEAST_USEFUL_AP50:
        log.warning(
            "The model has learnt almost nothing: its AP50 on val is %.3f. Train longer, and check the labels with "
            "`edgedet data`.",
            best["map50"],
        )
    elif state.starting_scores and best_row([state.starting_scores, best]) is not best:
        log.warning("The new weights score lower on val than the starting ones. Train longer, or keep those.")
    return TrainingResult(
        folder.best, last["epoch"], last["seconds"] / 60, best["map50"], best["map50_95"], spec.input_wh, spec.classes
    )
