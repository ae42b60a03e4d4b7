"""Scoring a network during training, through the same steps that a deployed model takes."""

from collections.abc import Sequence

from edgedet.backends.pytorch import TorchRunner
from edgedet.data.dataset import Sample
from edgedet.detections import Detections
from edgedet.inference.pipeline import EVAL_SCORE, Pipeline
from edgedet.metrics.scoring import NothingToScoreError, score
from edgedet.nets.network import Network
from edgedet.train.reading import read_reduced_or_warn

_BATCH = 8


def validate(network: Network, samples: Sequence[Sample]) -> dict[str, float]:
    """Give the mAP at IoU 0.5, and over 0.5 to 0.95, just as `eval` does."""
    pipeline, spec, found = Pipeline(TorchRunner(network, _BATCH)), network.spec, []
    for first in range(0, len(samples), _BATCH):
        read = [read_reduced_or_warn(sample, spec.input_wh) for sample in samples[first : first + _BATCH]]
        whole = list(filter(None, read))
        images, sizes = [each.bgr for each in whole], [each.size_wh for each in whole]
        results = iter(pipeline.detect(images, sizes, EVAL_SCORE) if whole else ())
        found += [next(results) if each else Detections.empty(spec.classes) for each in read]
    try:
        scores = score(samples, found, detectable=spec.classes)
    except NothingToScoreError:
        return {"map50": 0.0, "map50_95": 0.0}
    return {"map50": scores.map50, "map50_95": scores.map50_95}
