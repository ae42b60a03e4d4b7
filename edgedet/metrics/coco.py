"""COCO's rule for hits, and its twelve figures. The tests hold them equal to pycocotools'."""

from collections.abc import Iterator

import numpy as np

from edgedet import boxes
from edgedet.metrics.matching import FALSE, HIT, IGNORED, Matches, assign, is_first
from edgedet.metrics.precision import COCO_POINTS, average_precisions

IOUS = np.linspace(0.5, 0.95, 10)
MOST_DETECTIONS = 100
"""For each image and class, on COCO's own sets."""

_AREAS = {"": (0, np.inf), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, np.inf)}
_SUMMARY = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl")


class CocoRule:
    def __init__(self, matches: Matches, *, capped: bool) -> None:
        self._matches = matches
        self._places = _places_in_group(matches.groups(matches.detections))
        self.over_cap = (self._places >= MOST_DETECTIONS) & capped
        stated = matches.facts["area"]
        self._object_areas = np.where(np.isnan(stated), boxes.areas(matches.objects.xyxy), stated)
        self._detection_areas = boxes.areas(matches.detections.xyxy)

    def outcomes(self, size: str = "") -> Iterator[np.ndarray]:
        """For each of IOUS, the outcome of every detection."""
        counted, pairs = self._counted(size), self._matches.pairs
        pairs = pairs.take(np.lexsort((-pairs.object, -pairs.crowd_iou, ~counted[pairs.object], pairs.detection)))
        unmatched = np.where(_within(self._detection_areas, size), FALSE, IGNORED).astype(np.int8)
        for iou in IOUS:
            taken = assign(pairs.take(pairs.crowd_iou >= iou), self._matches.facts["crowd"])
            result = unmatched.copy()
            result[taken.detection] = np.where(counted[taken.object], HIT, IGNORED)
            result[self.over_cap] = IGNORED
            yield result

    def evaluate(self) -> tuple[np.ndarray, dict[str, float | None]]:
        """AP by IoU and class, and the twelve figures. A figure is None if no object is of its size."""
        figures, aps = {}, {}
        for size in _AREAS:
            objects, judged = self._matches.objects_per_class(self._counted(size)), list(self.outcomes(size))
            aps[size] = np.array([average_precisions(self._matches, each, objects, COCO_POINTS) for each in judged])
            figures[f"AP{size}"] = _mean(aps[size])
            hits = np.concatenate([np.flatnonzero(each == HIT) for each in judged])
            for name, most in {size: np.inf}.items() if size else (("1", 1), ("10", 10), ("100", 100)):
                class_ids = self._matches.detections.class_ids[hits[self._places[hits] < most]]
                found = np.bincount(class_ids, minlength=len(objects)) / len(IOUS)
                figures[f"AR{name}"] = _mean(found[objects > 0] / objects[objects > 0])
        figures |= {"AP50": _mean(aps[""][0]), "AP75": _mean(aps[""][5])}
        return aps[""], {name: figures[name] for name in _SUMMARY}

    def _counted(self, size: str) -> np.ndarray:
        return self._matches.counted & _within(self._object_areas, size)


def _within(areas: np.ndarray, size: str) -> np.ndarray:
    return (areas >= _AREAS[size][0]) & (areas <= _AREAS[size][1])


def _places_in_group(groups: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows share its group."""
    order, rows = np.argsort(groups, kind="stable"), np.arange(len(groups))
    places = np.empty_like(rows)
    places[order] = rows - np.maximum.accumulate(rows * is_first(groups[order]))
    return places


def _mean(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
