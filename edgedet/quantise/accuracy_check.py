"""Measures the accuracy that an INT8 graph loses, on images that it was not calibrated on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from edgedet import boxes
from edgedet.backends.base import Candidates, Runner
from edgedet.data.dataset import FoundImage, LabelledBox, Sample
from edgedet.detections import Detections
from edgedet.inference.comparison import INTEGER, Agreement, compare_detections
from edgedet.inference.nms import suppress
from edgedet.inference.pipeline import DEFAULT_SCORE, EVAL_SCORE, map_ahead
from edgedet.inference.resize import read_frame
from edgedet.metrics.bootstrap import paired_drop
from edgedet.quantise.calibration_set import CalibrationSet
from edgedet.spec import ModelSpec

FEWEST_IMAGES_FOR_MAP = 20
_FEWEST_DETECTIONS = 50
_LEAST_RECALL = 0.85
_MOST_DRIFT = 0.03
_SURE_SCORE, _UNSURE_SCORE = 0.35, 0.1
_MOST_CACHED_BYTES = 200_000_000  # decoding an image can take longer than running it


class Int8Check(Agreement):
    """Drops are in mAP points, which are hundredths."""

    measure: Literal["labels", "FP32's detections"] | None = None
    fp32_map: float | None = None
    drop: float | None = None
    drop_interval: tuple[float, float] | None = None
    max_drop: float
    recall_at_threshold: float | None = None
    """The share of FP32's detections from 0.25 up that are still found from 0.25 up."""
    verdict: Literal["met", "within noise", "unmeasured", "missed"]
    range_rule: str = ""
    kept_in_float: tuple[str, ...] = ()
    """Beside the heads' last layers and the decoding."""

    def unmeasured(self) -> "Int8Check":
        return self.replace(measure=None, fp32_map=None, drop=None, drop_interval=None, verdict="unmeasured")

    def __str__(self) -> str:
        parts = [f"mAP is unmeasured, which takes {FEWEST_IMAGES_FOR_MAP} or more check images with objects"]
        if self.drop_interval:
            low, high = self.drop_interval
            interval = f"95% interval {low:.2f} to {high:.2f}, budget {self.max_drop:g}: {self.verdict}"
            parts = [f"mAP against {self.measure} drops by {self.drop:.2f} points ({interval})"]
        parts.append(super().__str__())
        if self.recall_at_threshold is not None:
            parts.append(f"{self.recall_at_threshold:.0%} of the boxes that scored {DEFAULT_SCORE} or more still do")
        if self.kept_in_float:
            parts.append(f"{len(self.kept_in_float)} sensitive layers are kept in float")
        return "; ".join(parts)


class AccuracyCheck:
    """Compares INT8 graphs with their FP32 model, which it runs once."""

    def __init__(self, fp32: Runner, images: CalibrationSet, max_drop: float) -> None:
        assert isinstance(fp32.spec, ModelSpec)
        self._spec, self._images, self._max_drop = fp32.spec, images.check, max_drop
        self._frames: dict[Path, tuple[np.ndarray, tuple[int, int]]] = {}
        self._candidates, self._found = self._run(fp32)
        self._labelled = any((sample.class_ids(self._spec.classes) >= 0).any() for sample in images.labels)
        self._samples = images.labels if self._labelled else list(map(_as_labels, images.check, self._found))

    def __call__(self, runner: Runner) -> Int8Check:
        candidates, found = self._run(runner)
        agreement = compare_detections(zip(self._candidates, candidates, strict=True), self._spec, INTEGER)
        check = Int8Check(**dict(agreement), max_drop=self._max_drop, verdict="missed")
        if not agreement.is_within(INTEGER):
            return check
        recall, enough = _recall(self._found, found)
        # mAP can hold while every score shrinks, and the threshold that a user chose stops working.
        steady = not enough or (recall >= _LEAST_RECALL and abs(agreement.mean_score_change) <= _MOST_DRIFT)
        check = check.replace(
            recall_at_threshold=recall if enough else None, verdict="unmeasured" if steady else "missed"
        )
        measured = paired_drop(self._samples, self._found, found) if len(found) >= FEWEST_IMAGES_FOR_MAP else None
        if measured is None:
            return check
        drop, low, high = (round(100 * each, 3) for each in measured[1:])
        verdict = (
            "missed" if not steady or low > self._max_drop else "met" if drop <= self._max_drop else "within noise"
        )
        measure = "labels" if self._labelled else "FP32's detections"
        return check.replace(
            measure=measure, fp32_map=measured[0], drop=drop, drop_interval=(low, high), verdict=verdict
        )

    def _run(self, runner: Runner) -> tuple[list[Candidates], list[Detections]]:
        def detect(path: Path) -> tuple[Candidates, Detections]:
            frame, size = self._frames.get(path) or read_frame(path, self._spec)
            if len(self._frames) * frame.nbytes < _MOST_CACHED_BYTES:
                self._frames[path] = frame, size
            found = runner.run(frame)
            return found, suppress(found, self._spec, size, EVAL_SCORE, self._spec.nms_iou)

        with runner.parallel() as workers:
            candidates, detections = zip(*map_ahead(detect, self._images, workers), strict=True)
        return list(candidates), list(detections)


def _as_labels(image: Path, found: Detections) -> Sample:
    """Turn FP32's detections into labels. The weaker ones are marked difficult, so missing them is no error."""
    seen = found[found.scores >= _UNSURE_SCORE]
    objects = list(map(LabelledBox, seen.labels, seen.xyxy.tolist(), (seen.scores < _SURE_SCORE).tolist()))
    return Sample.of(image.stem, image, FoundImage(image, None), objects)


def _recall(before: Sequence[Detections], after: Sequence[Detections]) -> tuple[float, bool]:
    """The share of detections that are still found, and whether there were enough for it to mean something."""
    kept: list[bool] = []
    for old, new in zip(before, after, strict=True):
        old, new = old[old.scores >= DEFAULT_SCORE], new[new.scores >= DEFAULT_SCORE]
        kept.extend(((boxes.iou(old.xyxy, new.xyxy) >= 0.5) & (old.class_ids[:, None] == new.class_ids)).any(axis=1))
    return float(np.mean(kept or [True])), len(kept) >= _FEWEST_DETECTIONS
