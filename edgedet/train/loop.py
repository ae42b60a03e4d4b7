"""The training loop: steps until the budget is spent, with validation and saving along the way."""

import itertools
import logging
import math
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

from edgedet.data.dataset import Sample
from edgedet.nets.network import Network
from edgedet.nets.weights import to_checkpoint
from edgedet.train.batches import Batch, Batches, Key, Layouts
from edgedet.train.folder import RunFolder, RunSettings, TrainingState
from edgedet.train.gpu_images import GpuImages
from edgedet.train.teacher_targets import open_features
from edgedet.train.trainer import Trainer
from edgedet.train.validation import validate

log = logging.getLogger(__name__)

OnStep = Callable[[float, str], None]
"""Told the share of the budget spent, and a line about the latest step."""

_VALIDATE_AT = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0)
_SAVE_EVERY_S = 120
_MOST_VALIDATION_IMAGES, _VALIDATION_IMAGES_PER_MINUTE, _LEAST_VALIDATION_IMAGES = 2000, 25, 50
_TIMED_IMAGES = 10
_TRAINED_PER_VALIDATED = 3
_ONE_VALIDATION, _ALL_VALIDATIONS = 0.04, 0.15
"""The most that they may take of a budget in minutes."""


def starting_validation(
    network: Network, samples: Sequence[Sample], minutes: float | None, *, scored: bool
) -> tuple[int, dict[str, float]]:
    """How many of `samples` each validation can afford, and, if `scored`, the network's scores on those."""
    count = min(len(samples), _MOST_VALIDATION_IMAGES)
    if minutes and count > _TIMED_IMAGES:
        validate(network, samples[:_TIMED_IMAGES])  # on a GPU, the first batch of each size takes seconds
        began = time.monotonic()
        validate(network, samples[:_TIMED_IMAGES])
        affordable = _ONE_VALIDATION * minutes * 60 / max(time.monotonic() - began, 1e-6) * _TIMED_IMAGES
        wanted = max(_LEAST_VALIDATION_IMAGES, _VALIDATION_IMAGES_PER_MINUTE * minutes)
        count = round(min(count, wanted, max(_TIMED_IMAGES, affordable)))
    return count, validate(network, samples[:count]) if scored else {}


class Loop:
    def __init__(
        self, trainer: Trainer, settings: RunSettings, state: TrainingState, folder: RunFolder, started: float
    ) -> None:
        self.trainer, self.settings, self.state, self.folder = trainer, settings, state, folder
        self._started, self._origin = started, started - state.seconds
        self._images_per_step = settings.recipe.batch_size * trainer.hardware.processes
        self._validation_s = self._all_validations_s = 0.0
        self._setup_s = time.monotonic() - started
        self._saved_at = time.monotonic()

    def run(self, training: Sequence[Sample], validation: Sequence[Sample], on_step: OnStep) -> None:
        """Train until the budget is spent. Raises KeyboardInterrupt, with the state saved, if told to stop."""
        trainer, hardware = self.trainer, self.trainer.hardware
        (progress,) = hardware.largest(self._progress(trainer.steps))

        def keys() -> Iterator[Key]:
            # Progress sets the pictures' size, which all processes must share. Their own clocks differ.
            for step in itertools.count(trainer.steps):
                yield (
                    step * hardware.processes + hardware.rank,
                    progress if self.settings.minutes else self._progress(step),
                )

        recent: list[dict[str, float]] = []
        if progress >= 1 and self.state.progress >= 1:
            return
        self._save()
        batches = self._batches(training, keys())
        with _stop_requests() as stop:
            for number, batch in enumerate(batches):
                recent.append(trainer.step(batch, progress))
                if number == 0:  # the first step counts as set-up, since it can wait minutes for torch.compile
                    self._setup_s = time.monotonic() - self._started
                before = progress
                progress, stopping = hardware.largest(self._progress(trainer.steps), stop.is_set())
                loss = sum(value for name, value in recent[-1].items() if name.endswith("_loss"))
                on_step(progress, f"epoch {self._epoch:.1f}, loss {loss:.2f}")
                if progress >= 1 or (any(before < mark <= progress for mark in _VALIDATE_AT) and self._can_validate):
                    self._validate(validation, recent, progress)
                    recent = []
                    self._save()
                elif stopping or time.monotonic() - self._saved_at > _SAVE_EVERY_S:
                    self._save()
                if progress >= 1:
                    return
                if stopping:
                    out = shlex.quote(str(self.folder.path))
                    log.info("Stopped. To go on: edgedet train --resume --out %s", out)
                    raise KeyboardInterrupt

    def _batches(self, training: Sequence[Sample], keys: Iterator[Key]) -> Iterator[Batch]:
        hardware, recipe = self.trainer.hardware, self.settings.recipe
        layouts = Layouts(training, self.settings.spec, recipe, self.settings.crop_wh)
        features = open_features(self.folder.teacher_features, recipe.teacher.patches) if recipe.teacher else None
        if recipe.gpu_images and hardware.is_gpu:
            images = GpuImages(layouts, features, hardware.device)
            yield from map(images.paint, hardware.loader(images.plans, keys))
        else:
            yield from hardware.loader(Batches(layouts, features, hardware.image_cache_bytes), keys)

    @property
    def _epoch(self) -> float:
        return self.trainer.steps * self._images_per_step / self.settings.training_images

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._origin

    @property
    def _can_validate(self) -> bool:
        """Whether one more validation before the last would leave nearly all of the budget to training."""
        if minutes := self.settings.minutes:  # on a busy machine it may not
            return self._all_validations_s + 2 * self._validation_s <= _ALL_VALIDATIONS * minutes * 60
        # Counted in images, so that the clock cannot change which weights are kept.
        assert self.settings.steps
        since = self.trainer.steps - (self.state.log[-1]["step"] if self.state.log else 0)
        steps = min(since, self.settings.steps - self.trainer.steps)
        return steps * self._images_per_step >= _TRAINED_PER_VALIDATED * self.settings.validation_images

    def _progress(self, step: int) -> float:
        settings = self.settings
        if settings.minutes:  # the schedule spans the time between setting up and the last validation
            budget_s = settings.minutes * 60 - self._setup_s
            return min(1.0, (self._seconds - self._setup_s + self._validation_s) / budget_s) if budget_s > 0 else 1.0
        assert settings.steps
        return min(1.0, step / settings.steps)

    def _validate(self, samples: Sequence[Sample], recent: list[dict[str, float]], progress: float) -> None:
        self.state = self.state.replace(progress=progress)
        if not self.trainer.hardware.leads:
            return
        began = time.monotonic()
        scores = validate(self.trainer.averaged, samples)
        means = {name: fmean([row[name] for row in recent if math.isfinite(row[name])] or [0]) for name in recent[0]}
        row = {"epoch": self._epoch, "step": self.trainer.steps, "seconds": self._seconds, **means, **scores}
        self.state = self.state.replace(log=(*self.state.log, row))
        is_best = best_row(self.state.log) is self.state.log[-1]
        if is_best:
            to_checkpoint(self.trainer.averaged).write(self.folder.best)
        self.folder.write_log(self.state.log)
        self._validation_s = time.monotonic() - began
        self._all_validations_s += self._validation_s
        log.info(
            "Epoch %.1f: AP50 %.3f, AP50:95 %.3f%s",
            self._epoch,
            scores["map50"],
            scores["map50_95"],
            " (best)" * is_best,
        )

    def _save(self) -> None:
        if self.trainer.hardware.leads:
            arrays, facts = self.trainer.state()
            self.folder.write_state(arrays, self.state.replace(seconds=self._seconds, trainer=facts))
        self._saved_at = time.monotonic()


def best_row(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """The validation whose weights are kept; of equals, the latest."""
    return max(reversed(rows), key=lambda row: row["map50"] + row["map50_95"])


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the run stops between steps with its state whole."""
    requested = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: requested.set()) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
