"""How much mAP one model loses against another, and how much of that could be the choice of images."""

from collections.abc import Sequence

import numpy as np

from edgedet.data.dataset import Sample
from edgedet.detections import Detections
from edgedet.metrics import voc
from edgedet.metrics.matching import HIT, IGNORED, Matches
from edgedet.metrics.precision import COCO_POINTS, ELEVEN_POINTS, area, kept_at_hits
from edgedet.metrics.scoring import NothingToScoreError, coco_rule, score

_RESAMPLES = 400


def paired_drop(
    samples: Sequence[Sample], before: Sequence[Detections], after: Sequence[Detections], metric: str | None = None
) -> tuple[float, float, float, float] | None:
    """The mAP before, its drop, and the drop's 95% interval over resampled images. None if there is no object.

    The mAP is the one that `score` gives. For KITTI's metrics, the interval has the width of all-point AP's.
    """
    try:
        first = score(samples, before, metric=metric, detectable=before[0].classes)
    except NothingToScoreError:
        return None
    drop = first.map - score(samples, after, metric=first.metric, detectable=before[0].classes).map
    count = len(samples)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = np.column_stack([np.ones(count), draws.T]).astype(np.int16)  # both models are scored on the same draws
    drops = _resampled(samples, before, first.metric, weights) - _resampled(samples, after, first.metric, weights)
    low, high = np.nanpercentile(drops[1:], [2.5, 97.5]) + drop - drops[0]
    return first.map, drop, float(low), float(high)


def _resampled(samples: Sequence[Sample], found: Sequence[Detections], metric: str, weights: np.ndarray) -> np.ndarray:
    """The mAP for each column of `weights`, which says how many times each image was drawn."""
    matches = Matches(samples, found)
    judged = list(coco_rule(samples, matches).outcomes()) if metric == "coco" else [voc.outcomes(matches)]
    points = {"coco": COCO_POINTS, "voc07": ELEVEN_POINTS}.get(metric)
    total, classes = np.zeros(weights.shape[1]), np.zeros(weights.shape[1])
    for class_id in np.flatnonzero(matches.objects_per_class()):
        rows = matches.class_rows[class_id]
        objects = weights[matches.objects.image_ids[matches.counted & (matches.objects.class_ids == class_id)]].sum(0)
        classes += objects > 0
        for outcomes in (each[rows] for each in judged if (each[rows] == HIT).any()):
            ends = kept_at_hits(outcomes)
            drawn = weights[matches.detections.image_ids[rows][outcomes != IGNORED][: ends[-1]]]
            # Summing between the hits first is several times as fast as a running sum over every detection.
            between_hits = [part.sum(0, np.int32) for part in np.split(drawn, ends[:-1])]
            hits, kept = drawn[ends - 1].cumsum(0, np.int32), np.cumsum(between_hits, 0)
            total += area(hits, kept, np.maximum(objects, 1), points) / len(judged)
    return np.where(classes > 0, total / np.maximum(classes, 1), np.nan)
