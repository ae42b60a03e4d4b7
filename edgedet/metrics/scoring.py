"""Chooses the metric and scores detections. Every command takes its mAP from here."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from edgedet.class_names import class_key
from edgedet.data.dataset import Benchmark, Sample
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.metrics import coco, kitti, voc
from edgedet.metrics.matching import HIT, Matches
from edgedet.metrics.precision import ELEVEN_POINTS, average_precisions
from edgedet.metrics.threshold import Threshold, best_score, counts_at, threshold_at

log = logging.getLogger(__name__)

METRICS = ("voc07", "voc", "coco", "kitti", "kitti-r40")
TOP_BOXES = 64

_DEFAULTS = {Benchmark.VOC_2007: "voc07", Benchmark.VOC: "voc", Benchmark.KITTI: "kitti"}


class NothingToScoreError(EdgedetError):
    """The images hold no object that the metric counts."""


@dataclass(frozen=True)
class ClassScores:
    """Precision and recall are at the threshold of the Scores, and at IoU 0.5."""

    objects: int
    precision: float
    recall: float
    ap50: float
    ap50_95: float


@dataclass(frozen=True)
class Scores:
    metric: str
    map: float
    """For KITTI, the mean at the moderate level, which its leaderboard ranks by."""
    per_class: dict[str, float] | dict[str, dict[str, float]]
    map50: float
    """By VOC's rule under the two VOC metrics, and else by COCO's."""
    map50_95: float
    by_class: dict[str, ClassScores]
    threshold: Threshold
    map_by_size: dict[str, float | None]
    """COCO's AP at IoU 0.5 to 0.95 for objects under 32, under 96 and over 96 pixels a side."""
    recall_top64: float
    coco: dict[str, float | None]


def default_metric(samples: Sequence[Sample]) -> str:
    """voc07 for VOC 2007 itself, voc for other sets in VOC's format, kitti for KITTI's, and coco for the rest."""
    metrics = {_DEFAULTS.get(benchmark, "coco") for benchmark in {sample.benchmark for sample in samples}}
    return metrics.pop() if len(metrics) == 1 else "voc" if metrics <= {"voc07", "voc"} else "coco"


def score(
    samples: Sequence[Sample],
    found: Sequence[Detections],
    top_boxes: Sequence[Detections] | None = None,
    metric: str | None = None,
    iou: float | None = None,
    detectable: Collection[str] | None = None,
    *,
    classes: Collection[str] | None = None,
    threshold: float | None = None,
) -> Scores:
    """Score one Detections for each sample, by `metric` or else by the default for these samples.

    `top_boxes` give recall_top64; by default they are each image's 64 best. `detectable` are the classes that KITTI
    scores; as in its devkit, by default those detected at least once. `classes` limits scoring to those classes.
    `threshold` is the score that precision and recall are given at; by default, the best on these images.
    Raises NothingToScoreError if the images hold no object of the detector's classes.
    """
    chosen = metric or default_metric(samples)
    if chosen not in METRICS:
        raise EdgedetError(f"There is no metric '{chosen}'. Choose from: {', '.join(METRICS)}.")
    if iou is not None and not chosen.startswith("voc"):
        raise EdgedetError(f"The {chosen} metric fixes its own overlaps; --iou goes with --metric voc or voc07.")
    matches = Matches(samples, found, min(iou or 0.5, 0.5), classes)
    objects = matches.objects_per_class()
    scored = {name: place for place, name in enumerate(matches.classes) if objects[place]}
    if not scored:
        names = ", ".join(classes or matches.classes)
        raise NothingToScoreError(f"The images hold no object of these classes, so there is nothing to score: {names}.")

    rule = coco_rule(samples, matches)
    if rule.over_cap.any():
        log.info("As COCO's rule asks, only the %d best boxes of each image and class count.", coco.MOST_DETECTIONS)
    coco_aps, figures = rule.evaluate()
    ap50_95 = coco_aps.mean(axis=0)
    if chosen.startswith("voc"):
        points, outcomes = ELEVEN_POINTS if chosen == "voc07" else None, voc.outcomes(matches)
        ap50 = average_precisions(matches, outcomes, objects, points)
        aps = average_precisions(matches, voc.outcomes(matches, iou), objects, points) if iou else ap50
    else:
        outcomes, ap50, aps = next(rule.outcomes()), coco_aps[0], ap50_95
    per_class: dict[str, float] | dict[str, dict[str, float]] = {name: float(aps[at]) for name, at in scored.items()}
    mean = float(np.nanmean(aps))
    if chosen.startswith("kitti"):
        offered = detectable or [matches.classes[at] for at in np.unique(matches.detections.class_ids)] or scored
        if names_scored := [name for name in kitti.LEAST_OVERLAP if name in _keys(offered) & _keys(scored)]:
            steps = 11 if chosen == "kitti" else 40
            per_class = levels = {name: kitti.kitti_ap(samples, found, name, points=steps) for name in names_scored}
            mean = fmean(each["moderate"] for each in levels.values())
        elif metric:
            raise NothingToScoreError(
                "KITTI scores Car, Pedestrian and Cyclist, and there are none here. Use another --metric."
            )
        else:  # other classes, saved in KITTI's format
            chosen = "coco"

    least = best_score(matches, outcomes) if threshold is None else threshold
    hits, kept = counts_at(matches, outcomes, least)
    columns = np.array([hits / np.maximum(kept, 1), hits / np.maximum(objects, 1), ap50, ap50_95])
    return Scores(
        metric=chosen,
        map=mean,
        per_class=per_class,
        map50=float(np.nanmean(ap50)),
        map50_95=float(np.nanmean(ap50_95)),
        by_class={name: ClassScores(int(objects[at]), *columns[:, at].tolist()) for name, at in scored.items()},
        threshold=threshold_at(matches, outcomes, least),
        map_by_size={"small": figures["APs"], "medium": figures["APm"], "large": figures["APl"]},
        recall_top64=_recall(samples, top_boxes or list(map(_best_boxes, found)), classes),
        coco=figures,
    )


def coco_rule(samples: Sequence[Sample], matches: Matches) -> coco.CocoRule:
    """COCO's cap on detections holds for COCO's own images only, where published figures depend on it."""
    return coco.CocoRule(matches, capped=all(sample.benchmark is Benchmark.COCO for sample in samples))


def _keys(names: Collection[str]) -> set[str]:
    return set(map(class_key, names))


def _best_boxes(found: Detections) -> Detections:
    return found if len(found) <= TOP_BOXES else found[np.argsort(-found.scores, kind="stable")[:TOP_BOXES]]


def _recall(samples: Sequence[Sample], found: Sequence[Detections], classes: Collection[str] | None) -> float:
    """The share of objects that some detection hits at IoU 0.5, whatever its score."""
    matches = Matches(samples, found, only=classes)
    return float((voc.outcomes(matches) == HIT).sum() / matches.counted.sum())
