"""Whether an engine finds what its FP32 model found. The rule is that of `edgedet.inference.comparison`."""

from typing import Iterable, List, Mapping, Sequence, Tuple

import numpy as np

from edgedet.backends.tensorrt.standalone.detector import DEFAULT_SCORE, overlaps, suppress

Candidates = Sequence[np.ndarray]
"""Boxes in input pixels, scores and class ids; best first."""

_LEAST_DETECTIONS_PER_IMAGE = 3


def compare(
    pairs: Iterable[Tuple[Candidates, Candidates]], spec: Mapping, tolerance: Mapping[str, float]
) -> Tuple[bool, str]:
    """Compare the expected and the actual candidates of each image. Give the verdict and the finding."""
    pairs = list(pairs)
    if not all(np.isfinite(column).all() for _, actual in pairs for column in actual):
        return False, "it gives NaN or infinite outputs"
    if not spec["trained"]:  # it is chance which boxes win, so only the sorted scores count
        error = max(float(np.abs(actual[1] / expected[1] - 1).mean()) for expected, actual in pairs)
        return error <= tolerance["head_error"], f"raw outputs differ by {error:.2%} on {len(pairs)} images"
    changes: List[float] = []
    for expected, actual in pairs:
        changes += _score_changes(expected, actual, spec, tolerance)
        changes += [-change for change in _score_changes(actual, expected, spec, tolerance)]
    matched = [change for change in changes if not np.isnan(change)]
    agree, drift = sum(abs(change) <= tolerance["score"] for change in matched), np.mean(matched or [0])
    passed = len(changes) - agree <= tolerance["lost"] * len(changes) and abs(drift) <= tolerance["score"] / 2
    return bool(passed), (
        f"{agree} of {len(changes)} detections agree on {len(pairs)} images; scores change by {drift:+.4f} on average"
    )


def _score_changes(source: Candidates, other: Candidates, spec: Mapping, tolerance: Mapping[str, float]) -> List[float]:
    """For each of `source`'s detections, how much higher `other` scores it, or NaN."""
    own_boxes, other_boxes = (each[0].clip(0, tuple(spec["input_wh"]) * 2) for each in (source, other))
    scores, class_ids = source[1:]
    rows = suppress(source[0], class_ids, spec["nms_iou"])
    rows = rows[(own_boxes[rows, 2:] > own_boxes[rows, :2]).all(axis=1)]
    changes = []
    for row in rows[: max(_LEAST_DETECTIONS_PER_IMAGE, int((scores[rows] >= DEFAULT_SCORE).sum()))]:
        own = overlaps(own_boxes[[row]], own_boxes)[0] * (class_ids == class_ids[row])
        theirs = overlaps(own_boxes[[row]], other_boxes)[0] * (other[2] == class_ids[row])
        if theirs.max() >= tolerance["iou"]:
            # Either may jump on a near tie between neighbouring anchors. A real change moves both.
            best = other[1][theirs >= tolerance["iou"]].max() - scores[own >= tolerance["iou"]].max()
            changes.append(float(min(other[1][theirs.argmax()] - scores[row], best, key=abs)))
        else:  # below the other's weakest candidate, a box may be there and just have missed the cut
            changes.append(0.0 if scores[row] <= other[1].min() * (1 + tolerance["score"]) + 1e-6 else np.nan)
    return changes
