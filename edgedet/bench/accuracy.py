"""Scores a model on labelled images."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from edgedet.data import roles
from edgedet.data.dataset import Dataset, class_key, distinct_classes
from edgedet.errors import EdgedetError
from edgedet.metrics.voc import voc_ap
from edgedet.runtime.backend import Backend
from edgedet.runtime.detector import Detector
from edgedet.runtime.frame import EVAL_SCORE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    metric: str
    map: float
    per_class: dict[str, float]
    split: str
    images: int


def evaluate(
    backend: Backend,
    dataset: Dataset,
    split: str | None = None,
    metric: str = "voc07",
    on_image: Callable[[float], None] = lambda share: None,
) -> Evaluation:
    spec = backend.spec
    split = split or roles.default_scoring_split(dataset, spec.trained_on)
    samples = roles.with_images(dataset.select(split.split(",")))
    if not samples:
        raise EdgedetError(
            f"The split '{split}' of {dataset.path} has no images. If they lie elsewhere, give --images DIR."
        )
    if not set(map(class_key, spec.classes)) & set(map(class_key, dataset.classes)):
        raise EdgedetError(f"The model knows {', '.join(spec.classes)}; {dataset.path} has none of these classes.")
    detect, found = Detector(backend, score=EVAL_SCORE), []
    for sample in samples:
        found.append(detect(sample.require_image()))
        on_image(len(found) / len(samples))
    per_class = voc_ap(
        samples, found, distinct_classes([*spec.classes, *dataset.classes]), eleven_point=metric == "voc07"
    )
    return Evaluation(metric, fmean(per_class.values()), per_class, split, len(samples))
