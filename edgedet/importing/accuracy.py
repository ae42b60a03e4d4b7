"""Scores an imported model on labelled images, and tries whether other ways to feed it score better."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from edgedet.backends.registry import fastest_cpu_runner
from edgedet.data.dataset import Sample
from edgedet.graph.onnx_file import OnnxModel
from edgedet.importing.normalisation import Normalisation
from edgedet.inference.pipeline import EVAL_SCORE, Pipeline
from edgedet.metrics.scoring import NothingToScoreError, Scores, score

log = logging.getLogger(__name__)

_RESIZES = ("stretch", "letterbox", "letterbox-corner")
_CLEAR_GAIN, _CLEAR_RATIO = 0.02, 1.05


@dataclass(frozen=True)
class Accuracy:
    metric: str
    map: float
    images: int
    others: dict[str, float]
    """The mAP with each other colour order and resize rule, by its flag."""
    better: tuple[str, ...]
    """Those flags that score clearly better, with the best first."""


def measure(
    model: OnnxModel, rule: Normalisation, rewrap: Callable[[Normalisation], OnnxModel], samples: Sequence[Sample]
) -> Accuracy | None:
    """None if there are no samples, or they hold none of the model's classes."""
    if not samples:
        return None
    try:
        own, swapped = _score(model, samples), rule.with_other_colour()
    except NothingToScoreError as error:
        log.warning("%s", error)
        return None
    others = {f"--colour {swapped.colour}": _score(rewrap(swapped), samples).map}
    for resize in _RESIZES:
        if resize != model.spec.resize.removesuffix("-smooth"):
            others[f"--resize {resize}"] = _score(model.with_proto(model.proto, resize=resize), samples).map
    least = max(own.map + _CLEAR_GAIN, own.map * _CLEAR_RATIO)
    better = tuple(sorted((flag for flag in others if others[flag] > least), key=lambda flag: -others[flag]))
    for flag in better:
        log.warning(
            "With %s, the mAP is %.3f and not %.3f. Was the model trained that way?", flag, others[flag], own.map
        )
    return Accuracy(own.metric, own.map, len(samples), others, better)


def _score(model: OnnxModel, samples: Sequence[Sample]) -> Scores:
    pipeline, images = Pipeline(fastest_cpu_runner(model)), [sample.require_image() for sample in samples]
    return score(samples, list(pipeline.each(images, EVAL_SCORE, partial(pipeline.suppress, score=EVAL_SCORE))))
