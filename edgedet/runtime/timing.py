"""Times whole frames, stage by stage."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgedet.runtime.detector import Detector
from edgedet.runtime.frame import resize_all, suppress

STAGES = ("resize", "network", "nms")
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


def time_frames(detectors: Sequence[Detector], images: Sequence[np.ndarray], runs: int) -> list[Times]:
    """The detectors take turns, so that a busy moment slows them alike. Warm-up is left out."""
    for detector in detectors:
        keep_busy(detector, images, _WARMUP_S)
    tables = [np.empty((runs, len(STAGES) + 1)) for _ in detectors]
    for first in range(0, runs, _ROUND):
        for detector, table in zip(detectors, tables, strict=True):
            if len(detectors) > 1:  # the one before has emptied the caches
                _time_run(detector, images, -1)
            for run in range(first, min(first + _ROUND, runs)):
                table[run] = _time_run(detector, images, run)
    return [Times(table[:, :-1], table[:, -1]) for table in tables]


def keep_busy(detector: Detector, images: Sequence[np.ndarray], seconds: float) -> float:
    """Run for at least this long, and give the milliseconds that each image took."""
    began, runs = time.perf_counter(), 0
    while runs < _WARMUP_RUNS or time.perf_counter() - began < seconds:
        _time_run(detector, images, runs)
        runs += 1
    return (time.perf_counter() - began) * 1000 / (runs * detector.spec.batch)


def _time_run(detector: Detector, images: Sequence[np.ndarray], run: int) -> list[float]:
    spec = detector.spec
    batch = [images[place % len(images)] for place in range(run * spec.batch, (run + 1) * spec.batch)]
    began = time.perf_counter()
    pixels = resize_all(batch, spec)
    resized = time.perf_counter()
    outputs = detector.backend.run_batch(pixels)
    ran = time.perf_counter()
    for bgr, candidates in zip(batch, outputs, strict=True):
        suppress(candidates, spec, (bgr.shape[1], bgr.shape[0]), detector.score, detector.iou)
    stages = np.diff([began, resized, ran, time.perf_counter()]) * 1000
    gpu_ms = detector.backend.last_gpu_ms()
    return [*stages, np.nan if gpu_ms is None else gpu_ms]
