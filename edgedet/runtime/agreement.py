"""Whether a converted model still behaves like its source."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edgedet import boxes
from edgedet.detections import Detections
from edgedet.errors import CheckFailedError
from edgedet.graph import structure
from edgedet.graph.onnx_file import HEAD_OUTPUTS, INPUT, OnnxModel
from edgedet.graph.session import open_session
from edgedet.runtime.frame import DEFAULT_SCORE, Candidates, suppress
from edgedet.spec import ModelSpec, Record

_LEAST_DETECTIONS_PER_IMAGE = 3


@dataclass(frozen=True)
class Tolerance:
    iou: float
    """A detection survives if the other model offers a box of its class that overlaps it this much..."""
    score: float
    """...with a score no further off than this."""
    lost: float
    """The share of detections that may fail to survive."""
    head_error: float
    """For untrained models: the raw outputs' error, relative to their spread."""


EXACT = Tolerance(iou=0.995, score=0.002, lost=0, head_error=0.002)
HALF = Tolerance(iou=0.9, score=0.03, lost=0.01, head_error=0.05)
ON_A_GPU = Tolerance(iou=0.8, score=0.08, lost=0.04, head_error=0.1)
"""Wider than HALF, since GPU kernels may also accumulate in FP16 or TF32."""
INTEGER = Tolerance(iou=0.6, score=0.2, lost=0.08, head_error=0.5)
TOLERANCES = {"fp32": EXACT, "fp16": HALF, "int8": INTEGER}


class Agreement(Record):
    images: int
    detections: int = 0
    lost: int = 0
    mean_score_change: float = 0
    head_error: float | None = None

    def __str__(self) -> str:
        if self.head_error is not None:
            return f"raw outputs differ by {self.head_error:.2%} on {self.images} images"
        return (
            f"{self.detections - self.lost} of {self.detections} detections agree on {self.images} images; "
            f"scores change by {self.mean_score_change:+.4f} on average"
        )

    def is_within(self, tolerance: Tolerance) -> bool:
        steady = abs(self.mean_score_change) <= tolerance.score / 2
        return (
            steady and self.lost <= tolerance.lost * self.detections and (self.head_error or 0) <= tolerance.head_error
        )

    def require(self, tolerance: Tolerance, what: str, advice: str) -> "Agreement":
        if not self.is_within(tolerance):
            raise CheckFailedError(f"{what}: {self}. Nothing was written. {advice}")
        return self


def compare_detections(
    pairs: Iterable[tuple[Candidates, Candidates]], spec: ModelSpec, tolerance: Tolerance
) -> Agreement:
    """Look for each model's detections among the other's candidates, so that a near tie in NMS is no difference."""
    changes, images = [], 0
    for expected, actual in pairs:
        images += 1
        if np.isfinite(actual.scores).all() and np.isfinite(actual.xyxy).all():
            changes += [
                _score_changes(expected, actual, spec, tolerance),
                -_score_changes(actual, expected, spec, tolerance),
            ]
        else:
            changes.append(np.full(_LEAST_DETECTIONS_PER_IMAGE, np.nan))
            # One image with no usable output fails the model, however many others agree.
            return Agreement(images=images, detections=sum(map(len, changes)), lost=sum(map(len, changes)))
    change = np.concatenate(changes)
    matched = change[~np.isnan(change)]
    return Agreement(
        images=images,
        detections=len(change),
        lost=int((~(np.abs(change) <= tolerance.score)).sum()),
        mean_score_change=float(matched.mean()) if len(matched) else 0,
    )


def _score_changes(source: Candidates, other: Candidates, spec: ModelSpec, tolerance: Tolerance) -> np.ndarray:
    """For each of `source`'s detections, how much higher `other` scores it, or NaN."""
    found = suppress(source, spec, spec.input_wh, 0, spec.nms_iou)
    # On pictures unlike its training set a model is sure of nothing, and its best guesses are compared instead.
    found = found[: max(_LEAST_DETECTIONS_PER_IMAGE, int((found.scores >= DEFAULT_SCORE).sum()))]
    (_, own_best), (nearest, best) = (_scores_around(found, each, spec, tolerance.iou) for each in (source, other))
    # Either may jump on a near tie between neighbouring anchors. A real change moves both.
    changes = np.stack([nearest - found.scores, best - own_best])
    change = np.take_along_axis(changes, np.abs(changes).argmin(axis=0)[None], axis=0)[0]
    # Below the other's weakest candidate, a box may be there and just have missed the cut.
    unseen = np.where(found.scores <= other.scores.min() * (1 + tolerance.score) + 1e-6, 0, np.nan)
    return np.where(best >= 0, change, unseen)


def _scores_around(found: Detections, among: Candidates, spec: ModelSpec, iou: float) -> tuple[np.ndarray, np.ndarray]:
    """For each detection, the score of the nearest candidate of its class, and the best within `iou` of it or -1."""
    overlaps = boxes.iou(found.xyxy, boxes.clip(among.xyxy, spec.input_wh)) * (
        found.class_ids[:, None] == among.class_ids
    )
    return among.scores[overlaps.argmax(axis=1)], np.where(overlaps >= iou, among.scores, -1).max(axis=1)


def head_outputs(model: OnnxModel, frames: Iterable[np.ndarray]) -> Iterable[Sequence[np.ndarray]]:
    session = open_session(structure.with_outputs(model.proto, HEAD_OUTPUTS).SerializeToString(), model.source)
    return (session.run(None, {INPUT: frame}) for frame in frames)


def compare_heads(pairs: Iterable[tuple[Sequence[np.ndarray], Sequence[np.ndarray]]]) -> Agreement:
    """For untrained models, whose scores tie."""
    errors = [
        max(
            np.nan_to_num(
                np.sqrt(np.mean((b - a) ** 2)) / (np.std(a - a.mean(axis=1, keepdims=True)) + 1e-12),
                nan=1e9,
                posinf=1e9,
            )
            for a, b in zip(*pair, strict=True)
        )
        for pair in pairs
    ]
    return Agreement(images=len(errors), head_error=float(max(errors)))


def compare_scores(pairs: Iterable[tuple[Candidates, Candidates]]) -> Agreement:
    """For an untrained engine, whose heads cannot be read: which boxes win is chance, and their scores are not."""
    errors = [
        np.nan_to_num(np.abs(actual.scores / expected.scores - 1).mean() + 0 * actual.xyxy.sum(), nan=1e9)
        for expected, actual in pairs
    ]
    return Agreement(images=len(errors), head_error=float(max(errors)))
