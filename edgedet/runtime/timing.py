"""Times whole frames, stage by stage."""

import time
from collections.abc import Sequence

import numpy as np

from edgedet.runtime.detector import Detector
from edgedet.runtime.frame import resize, suppress

STAGES = ("resize", "network", "nms")
_ROUND = 20
_WARMUP_RUNS = 2
_WARMUP_S = 0.3


def time_frames(detectors: Sequence[Detector], images: Sequence[np.ndarray], runs: int) -> list[np.ndarray]:
    """For each detector, milliseconds as (run, stage). They take turns, so that a busy moment slows them alike."""
    for detector in detectors:
        began, done = time.perf_counter(), 0
        while done < _WARMUP_RUNS or time.perf_counter() - began < _WARMUP_S:
            _time_frame(detector, images[done % len(images)])
            done += 1
    times = [np.empty((runs, len(STAGES))) for _ in detectors]
    for first in range(0, runs, _ROUND):
        for detector, table in zip(detectors, times, strict=True):
            if len(detectors) > 1:  # the one before has emptied the caches
                _time_frame(detector, images[-1])
            for run in range(first, min(first + _ROUND, runs)):
                table[run] = _time_frame(detector, images[run % len(images)])
    return times


def _time_frame(detector: Detector, bgr: np.ndarray) -> np.ndarray:
    began = time.perf_counter()
    pixels = resize(bgr, detector.spec)
    resized = time.perf_counter()
    candidates = detector.backend.run(pixels)
    ran = time.perf_counter()
    suppress(candidates, detector.spec, (bgr.shape[1], bgr.shape[0]), detector.score, detector.iou)
    return np.diff([began, resized, ran, time.perf_counter()]) * 1000
