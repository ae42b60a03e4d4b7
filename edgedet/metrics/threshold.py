"""The score threshold with the best F1, and the precision and recall that a threshold gives."""

from dataclasses import dataclass

import numpy as np

from edgedet.metrics.matching import HIT, IGNORED, Matches


@dataclass(frozen=True)
class Threshold:
    """The figures are for all classes together."""

    score: float
    precision: float
    recall: float
    f1: float


def best_score(matches: Matches, outcomes: np.ndarray) -> float:
    """The threshold with the highest F1, or 1 if nothing is hit."""
    scores, hits = matches.scores[outcomes != IGNORED], outcomes[outcomes != IGNORED] == HIT
    if not hits.any():
        return 1.0
    order = np.argsort(-scores, kind="stable")
    f1 = np.cumsum(hits[order]) / (np.arange(1, len(order) + 1) + matches.counted.sum())
    ends_a_tie = np.diff(scores[order], append=-np.inf) < 0
    return float(scores[order[(f1 * ends_a_tie).argmax()]])


def counts_at(matches: Matches, outcomes: np.ndarray, score: float) -> tuple[np.ndarray, np.ndarray]:
    """The hits and the detections of each class, from `score` up."""
    kept, class_ids = (matches.scores >= score) & (outcomes != IGNORED), matches.detections.class_ids
    return (
        np.bincount(class_ids[kept & (outcomes == HIT)], minlength=len(matches.classes)),
        np.bincount(class_ids[kept], minlength=len(matches.classes)),
    )


def threshold_at(matches: Matches, outcomes: np.ndarray, score: float) -> Threshold:
    hits, kept = (int(each.sum()) for each in counts_at(matches, outcomes, score))
    objects = int(matches.counted.sum())
    return Threshold(score, hits / max(kept, 1), hits / max(objects, 1), 2 * hits / max(kept + objects, 1))
