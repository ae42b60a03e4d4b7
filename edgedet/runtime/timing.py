"""Times whole frames, stage by stage."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgedet.runtime.backend import Backend, Tensors
from edgedet.runtime.frame import DEFAULT_SCORE, resize_all, suppress
from edgedet.runtime.network_alone import feed

STAGES = ("resize", "network", "nms")
Run = Callable[[int], list[float]]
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


def time_frames(backends: Sequence[Backend], images: Sequence[np.ndarray], runs: int) -> list[Times]:
    """The backends take turns, so that a busy moment slows them alike. Warm-up is left out."""
    timers = [_timer(backend, images) for backend in backends]
    for timer in timers:
        _repeat(timer, _WARMUP_S)
    tables = [np.empty((runs, len(STAGES) + 1)) for _ in timers]
    for first in range(0, runs, _ROUND):
        for timer, table in zip(timers, tables, strict=True):
            if len(timers) > 1:  # the one before has emptied the caches
                timer(-1)
            for run in range(first, min(first + _ROUND, runs)):
                table[run] = timer(run)
    return [Times(table[:, :-1], table[:, -1]) for table in tables]


def keep_busy(backend: Backend, images: Sequence[np.ndarray], seconds: float) -> float:
    """Run for at least this long, and give the milliseconds that each image took."""
    return _repeat(_timer(backend, images), seconds) / backend.spec.batch


def _repeat(timer: Run, seconds: float) -> float:
    began, runs = time.perf_counter(), 0
    while runs < _WARMUP_RUNS or time.perf_counter() - began < seconds:
        timer(runs)
        runs += 1
    return (time.perf_counter() - began) * 1000 / runs


def _timer(backend: Backend, images: Sequence[np.ndarray]) -> Run:
    if backend.spec.foreign_inputs:
        return partial(_time_network, backend, feed(backend.spec, images[0]))
    return partial(_time_frame, backend, images)


def _time_frame(backend: Backend, images: Sequence[np.ndarray], run: int) -> list[float]:
    spec = backend.spec
    batch = [images[place % len(images)] for place in range(run * spec.batch, (run + 1) * spec.batch)]
    began = time.perf_counter()
    pixels = resize_all(batch, spec)
    resized = time.perf_counter()
    outputs = backend.run_batch(pixels, DEFAULT_SCORE)
    ran = time.perf_counter()
    for bgr, candidates in zip(batch, outputs, strict=True):
        suppress(candidates, spec, (bgr.shape[1], bgr.shape[0]), DEFAULT_SCORE, spec.nms_iou)
    return _row(backend, [began, resized, ran, time.perf_counter()])


def _time_network(backend: Backend, inputs: Tensors, run: int) -> list[float]:
    began = time.perf_counter()
    backend.execute(inputs)
    ran = time.perf_counter()
    return _row(backend, [began, began, ran, ran])


def _row(backend: Backend, moments: list[float]) -> list[float]:
    gpu_ms = backend.last_gpu_ms()
    return [*np.diff(moments) * 1000, np.nan if gpu_ms is None else gpu_ms]
