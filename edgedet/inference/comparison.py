"""Whether a converted model still behaves like its source."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgedet import boxes
from edgedet.backends.base import Candidates, Runner
from edgedet.backends.registry import reference_runner
from edgedet.data.images import read_image
from edgedet.detections import Detections
from edgedet.errors import CheckFailedError
from edgedet.graph import structure
from edgedet.graph.decoding import HEAD_OUTPUTS
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel
from edgedet.inference.nms import suppress
from edgedet.inference.pipeline import DEFAULT_SCORE
from edgedet.inference.resize import graph_inputs, read_frames
from edgedet.spec import INPUT, ModelSpec, Record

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
            raise CheckFailedError(f"{what}: {self}", advice)
        return self


def compare_runners(expected: Runner, actual: Runner, images: Iterable[Path], tolerance: Tolerance) -> Agreement:
    """Run both on these images, and compare as much as their kind of model allows."""
    spec = expected.spec
    if not isinstance(spec, ModelSpec):
        return _compare_outputs(expected, actual, images)
    pairs = ((expected.run(frame), actual.run(frame)) for frame in read_frames(images, spec))
    return compare_detections(pairs, spec, tolerance) if spec.trained else compare_scores(pairs)


def require_like_fp32(model: OnnxGraph, lowered: OnnxGraph, images: Sequence[Path], advice: str) -> Agreement:
    """Compare a graph in a lower precision with its FP32 source. Raises CheckFailedError if they differ."""
    precision = lowered.spec.precision
    if isinstance(model, OnnxModel) and isinstance(lowered, OnnxModel) and not model.spec.trained:
        outputs = (head_outputs(each, read_frames(images, model.spec)) for each in (model, lowered))
        agreement = compare_heads(zip(*outputs, strict=True))
    else:
        agreement = compare_runners(reference_runner(model), reference_runner(lowered), images, TOLERANCES[precision])
    return agreement.require(TOLERANCES[precision], f"{model.source} in {precision.upper()} differs from FP32", advice)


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
    change = np.where(best >= 0, change, unseen)
    if tolerance.lost and not spec.anchors:
        # In an imported model each box keeps only its best class, so rounding may swap two classes that nearly tie.
        same_box = boxes.iou(found.xyxy, boxes.clip(other.xyxy, spec.input_wh)) >= tolerance.iou
        same_score = np.abs(found.scores[:, None] - other.scores) <= tolerance.score / 10
        swapped = np.flatnonzero((same_box & same_score).any(axis=1) & ~(np.abs(change) <= tolerance.score))
        change[swapped[: 1 + len(found) // 20]] = 0  # more than a few are a fault
    return change


def _scores_around(found: Detections, among: Candidates, spec: ModelSpec, iou: float) -> tuple[np.ndarray, np.ndarray]:
    """For each detection, the score of the nearest candidate of its class, and the best within `iou` of it or -1."""
    overlaps = boxes.iou(found.xyxy, boxes.clip(among.xyxy, spec.input_wh)) * (
        found.class_ids[:, None] == among.class_ids
    )
    return among.scores[overlaps.argmax(axis=1)], np.where(overlaps >= iou, among.scores, -1).max(axis=1)


def head_outputs(model: OnnxModel, frames: Iterable[np.ndarray]) -> Iterable[Sequence[np.ndarray]]:
    runner = reference_runner(model.with_proto(structure.with_outputs(model.proto, HEAD_OUTPUTS)))
    return (list(runner.execute({INPUT: frame}).values()) for frame in frames)


def compare_heads(pairs: Iterable[tuple[Sequence[np.ndarray], Sequence[np.ndarray]]]) -> Agreement:
    """Compare the raw outputs of untrained models, whose scores are too alike to rank."""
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
    """Compare only the sorted scores. In an untrained engine it is chance which boxes win."""
    errors = [
        np.nan_to_num(np.abs(actual.scores / expected.scores - 1).mean() + 0 * actual.xyxy.sum(), nan=1e9)
        for expected, actual in pairs
    ]
    return Agreement(images=len(errors), head_error=float(max(errors)))


def _compare_outputs(expected: Runner, actual: Runner, images: Iterable[Path]) -> Agreement:
    """Compare every float output of a graph that was not imported."""
    errors = []
    for inputs in (graph_inputs(expected.spec, read_image(path)) for path in images):
        wanted, got = expected.execute(inputs), actual.execute(inputs)
        floats = [name for name, each in wanted.items() if each.dtype.kind == "f"]
        errors.append(max((_relative_error(wanted[name], got[name]) for name in floats), default=0))
    return Agreement(images=len(errors), head_error=max(errors))


def _relative_error(expected: np.ndarray, actual: np.ndarray) -> float:
    # Sorted, because a graph may rank its rows, and rows that nearly tie may swap.
    first, second = (np.sort(each.astype(np.float64), axis=None) for each in (expected, actual))
    return float(np.nan_to_num(np.linalg.norm(second - first) / (np.linalg.norm(first) + 1e-12), nan=1e9, posinf=1e9))
