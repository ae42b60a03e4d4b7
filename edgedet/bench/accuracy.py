"""Scores a model, or a file of its results, on labelled images."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgedet.data import roles
from edgedet.data.dataset import Dataset, class_key
from edgedet.data.images import read_image
from edgedet.data.results import Results, read_results
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.metrics.scoring import TOP_BOXES, Scores, default_metric, score
from edgedet.runtime.backend import Backend
from edgedet.runtime.detector import Detector
from edgedet.runtime.frame import EVAL_SCORE, resize, suppress

log = logging.getLogger(__name__)

OnImage = Callable[[float], None]


@dataclass(frozen=True)
class Evaluation(Scores):
    split: str
    images: int
    unscored_classes: tuple[str, ...]
    """Labelled in these images, and unknown to the model."""


@dataclass(frozen=True)
class ModelResults(Results):
    top_boxes: list[Detections]
    """What is left when NMS is given only the best candidates, as in the FRD paper."""


def evaluate(backend: Backend, dataset: Dataset, split: str | None = None, metric: str | None = None) -> Evaluation:
    return score_results(detect_all(backend, dataset, split), dataset, metric)


def evaluate_predictions(
    path: Path, dataset: Dataset, split: str | None = None, metric: str | None = None, iou: float | None = None
) -> Evaluation:
    return score_results(read_results(path, dataset, split), dataset, metric, iou)


def detect_all(
    backend: Backend, dataset: Dataset, split: str | None, on_image: OnImage = lambda share: None
) -> ModelResults:
    spec = Detector(backend).spec  # which refuses a graph that gives no detections
    split = split or roles.default_scoring_split(dataset, spec.trained_on)
    samples = roles.with_images(dataset.select(split.split(",")))
    if not samples:
        raise EdgedetError(
            f"The split '{split}' of {dataset.path} has no images. If they lie elsewhere, give --images DIR."
        )
    if dataset.classes and set(map(class_key, spec.classes)).isdisjoint(map(class_key, dataset.classes)):
        raise EdgedetError(f"The model knows {', '.join(spec.classes)}; {dataset.path} has none of these classes.")
    if roles.was_trained_on(samples, spec.trained_on):
        log.warning("The model was trained on images of the split '%s', so this score flatters it.", split)
    found, top_boxes = [], []
    for sample in samples:
        bgr = read_image(sample.require_image())
        candidates = backend.run(resize(bgr, spec))
        found.append(suppress(candidates, spec, (bgr.shape[1], bgr.shape[0]), EVAL_SCORE, spec.nms_iou))
        top_boxes.append(found[-1][found[-1].scores >= candidates.scores[:TOP_BOXES].min()])
        on_image(len(found) / len(samples))
    return ModelResults(split, samples, found, spec.classes, top_boxes)


def score_results(
    results: Results, dataset: Dataset, metric: str | None = None, iou: float | None = None
) -> Evaluation:
    if isinstance(results, ModelResults):
        top_boxes, detectable = results.top_boxes, results.classes
    else:
        top_boxes, detectable = (
            [each[np.argsort(-each.scores, kind="stable")[:TOP_BOXES]] for each in results.found],
            None,
        )
    scores = score(results.samples, results.found, top_boxes, metric or default_metric(dataset.format), iou, detectable)
    unknown = {class_key(label) for sample in results.samples for label in sample.labels} - set(
        map(class_key, results.classes)
    )
    unscored = tuple(name for name in dataset.classes if class_key(name) in unknown)
    return Evaluation(**vars(scores), split=results.split, images=len(results.samples), unscored_classes=unscored)
