"""The training loop: steps until the budget is spent, with validation and saving along the way."""

import itertools
import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

from torch.utils.data import DataLoader

from edgedet.data.dataset import Sample
from edgedet.nets.weights import to_checkpoint
from edgedet.train.batches import Batches
from edgedet.train.folder import RunFolder, RunSettings, Standing
from edgedet.train.learner import Learner
from edgedet.train.validation import validate

log = logging.getLogger(__name__)

OnStep = Callable[[float, str], None]
"""Told the share of the budget spent, and a line about the latest step."""

_VALIDATE_AT = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0)
_SAVE_EVERY_S = 120


class Loop:
    def __init__(
        self, learner: Learner, settings: RunSettings, standing: Standing, folder: RunFolder, started: float
    ) -> None:
        self.learner, self.settings, self.standing, self.folder = learner, settings, standing, folder
        self._origin = started - standing.seconds
        self._images_per_step = settings.recipe.batch_size * learner.hardware.processes
        self._validation_s = 0.0
        self._saved_at = time.monotonic()

    def run(self, training: Sequence[Sample], validation: Sequence[Sample], on_step: OnStep) -> None:
        learner, hardware = self.learner, self.learner.hardware
        recipe = self.settings.recipe
        batches = DataLoader(
            Batches(training, self.settings.spec, recipe, self.folder.teacher_features if recipe.teacher else None),
            batch_size=None,
            sampler=(
                (step * hardware.processes + hardware.rank, self._progress(step))
                for step in itertools.count(learner.steps)
            ),
            num_workers=hardware.loader_workers,
            pin_memory=hardware.device.type == "cuda",
        )
        (progress,) = hardware.largest(self._progress(learner.steps))
        recent: list[dict[str, float]] = []
        if progress >= 1 and self.standing.progress >= 1:
            return
        self._save()
        with _stop_requests() as stop:
            for batch in batches:
                recent.append(learner.step(batch, progress))
                before = progress
                progress, stopping = hardware.largest(self._progress(learner.steps), stop.is_set())
                loss = sum(value for name, value in recent[-1].items() if name.endswith("_loss"))
                on_step(progress, f"epoch {self._epoch:.1f}, loss {loss:.2f}")
                if progress >= 1 or any(before < mark <= progress for mark in _VALIDATE_AT):
                    self._validate(validation, recent, progress)
                    recent = []
                    self._save()
                elif stopping or time.monotonic() - self._saved_at > _SAVE_EVERY_S:
                    self._save()
                if progress >= 1:
                    return
                if stopping:
                    log.info("Stopped. Run the same command with --resume to go on.")
                    raise KeyboardInterrupt

    @property
    def _epoch(self) -> float:
        return self.learner.steps * self._images_per_step / self.settings.training_images

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._origin

    def _progress(self, step: int) -> float:
        settings = self.settings
        if settings.minutes:  # the last validation has to fit in too
            return min(1.0, (self._seconds + self._validation_s) / (settings.minutes * 60))
        assert settings.steps
        return min(1.0, step / settings.steps)

    def _validate(self, samples: Sequence[Sample], recent: list[dict[str, float]], progress: float) -> None:
        self.standing = self.standing.replace(progress=progress)
        if not self.learner.hardware.leads:
            return
        began = time.monotonic()
        scores = validate(self.learner.averaged, samples)
        means = {name: fmean([row[name] for row in recent if math.isfinite(row[name])] or [0]) for name in recent[0]}
        row = {"epoch": self._epoch, "step": self.learner.steps, "seconds": self._seconds, **means, **scores}
        self.standing = self.standing.replace(log=(*self.standing.log, row))
        is_best = best_row(self.standing.log) is self.standing.log[-1]
        if is_best:
            to_checkpoint(self.learner.averaged).write(self.folder.best)
        self.folder.write_log(self.standing.log)
        self._validation_s = time.monotonic() - began
        log.info(
            "Epoch %.1f: validation mAP %.3f at IoU 0.5, %.3f over 0.5 to 0.95%s",
            self._epoch,
            *scores.values(),
            " (best)" * is_best,
        )

    def _save(self) -> None:
        if self.learner.hardware.leads:
            arrays, facts = self.learner.state()
            self.folder.write_state(arrays, self.standing.replace(seconds=self._seconds, learner=facts))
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
