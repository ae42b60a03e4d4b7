"""Times whole frames, stage by stage."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgedet.backends.base import Runner
from edgedet.inference.pipeline import STAGES
from edgedet.inference.resize import graph_inputs

Timer = Callable[[int], list[float]]
"""Does the run with this number, and gives each stage's milliseconds and then the GPU's."""

_ROUND = 20
_WARMUP_RUNS = 2
_WARMUP_S = 0.3


@dataclass(frozen=True)
class Times:
    """One row for each run, which is one batch."""

    stages_ms: np.ndarray
    gpu_ms: np.ndarray
    """NaN on a CPU."""

    @property
    def whole_ms(self) -> np.ndarray:
        return self.stages_ms.sum(axis=1)


def frame_timer(runner: Runner, detect: Callable[..., object], images: Sequence[np.ndarray]) -> Timer:
    """Time `detect`, which is `Pipeline.detect` or `Detector.detect_batch`, on these images in turn."""
    size = runner.spec.batch

    def run(number: int) -> list[float]:
        batch = [images[place % len(images)] for place in range(number * size, (number + 1) * size)]
        laps = [time.perf_counter()]
        detect(batch, laps=laps)
        return _row(runner, [*laps, time.perf_counter()])

    return run


def network_timer(runner: Runner, image: np.ndarray) -> Timer:
    """Time the network alone, with no resize or NMS."""
    inputs = graph_inputs(runner.spec, image)

    def run(number: int) -> list[float]:
        began = time.perf_counter()
        runner.execute(inputs)
        ended = time.perf_counter()
        return _row(runner, [began, began, ended, ended])

    return run


def time_in_turns(timers: Sequence[Timer], runs: int, warmup_s: float = _WARMUP_S) -> list[Times]:
    """Run the timers in turns, so that a busy moment slows them alike. Warm-up is left out."""
    for timer in timers:
        keep_busy(timer, warmup_s)
    tables = [np.empty((runs, len(STAGES) + 1)) for _ in timers]
    for first in range(0, runs, _ROUND):
        for timer, table in zip(timers, tables, strict=True):
            if len(timers) > 1:  # the one before has emptied the caches
                timer(-1)
            for run in range(first, min(first + _ROUND, runs)):
                table[run] = timer(run)
    return [Times(table[:, :-1], table[:, -1]) for table in tables]


def keep_busy(timer: Timer, seconds: float) -> float:
    """Run for at least this long, and give the milliseconds that each run took."""
    began, runs = time.perf_counter(), 0
    while runs < _WARMUP_RUNS or time.perf_counter() - began < seconds:
        timer(runs)
        runs += 1
    return (time.perf_counter() - began) * 1000 / runs


def _row(runner: Runner, moments: list[float]) -> list[float]:
    gpu_ms = runner.last_gpu_ms()
    return [*np.diff(moments) * 1000, np.nan if gpu_ms is None else gpu_ms]
