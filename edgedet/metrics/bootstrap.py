"""How much mAP one model loses against another, and how much of that could be the choice of images."""

from collections.abc import Sequence

import numpy as np

from edgedet.data.dataset import Sample
from edgedet.detections import Detections
from edgedet.metrics.voc import Ranking, rank

_RESAMPLES = 400


def paired_drop(
    samples: Sequence[Sample], before: Sequence[Detections], after: Sequence[Detections]
) -> tuple[float, float, float, float] | None:
    """All-point mAP before, its drop, and the drop's 95% interval over resampled images. None with no object."""
    count = len(samples)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = np.vstack([np.ones(count), draws])  # both models are scored on the same draws
    first, second = (_mean_ap(rank(samples, found, before[0].classes), weights) for found in (before, after))
    if np.isnan(first[0]):
        return None
    drops = first - second
    low, high = np.nanpercentile(drops[1:], [2.5, 97.5])
    return float(first[0]), float(drops[0]), float(low), float(high)


def _mean_ap(rankings: Sequence[Ranking], weights: np.ndarray) -> np.ndarray:
    """For each row of `weights`, which says how many times each image was drawn."""
    total, classes = np.zeros(len(weights)), np.zeros(len(weights))
    for hits, _, image_ids, objects in rankings:
        drawn, to_find = weights[:, image_ids], weights @ objects
        precision = (drawn * hits).cumsum(axis=1) / np.maximum(drawn.cumsum(axis=1), 1)
        best_precision_from = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        total += (drawn * hits * best_precision_from).sum(axis=1) / np.maximum(to_find, 1)
        classes += to_find > 0
    return np.where(classes > 0, total / np.maximum(classes, 1), np.nan)
