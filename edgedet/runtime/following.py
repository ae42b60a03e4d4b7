"""Adds track ids, events and counts to the frames of one source."""

from typing import Any

import numpy as np

from edgedet.detections import Detections
from edgedet.tracking.counting import Counts
from edgedet.tracking.tracker import Tracker


class Follower:
    def __init__(self, score: float, counts: Counts | None) -> None:
        self._tracker, self._counts = Tracker(score), counts

    def follow(self, found: Detections, time_s: float, size_wh: tuple[int, int]) -> dict[str, Any]:
        """The fields of FrameDetections that tracking decides. Only boxes that belong to a track are kept."""
        rows, xyxy, track_ids, class_ids, ended = self._tracker.update(
            found.xyxy, found.scores, found.class_ids, time_s
        )
        xyxy = np.minimum(np.maximum(xyxy, 0), np.array(size_wh * 2, np.float32), order="C")
        fields = {"xyxy": xyxy, "scores": found.scores[rows], "class_ids": class_ids, "track_ids": track_ids}
        if not (counts := self._counts):
            return fields
        labels = [found.classes[class_id] for class_id in class_ids.tolist()]
        events = counts.update(xyxy, track_ids, labels, ended, time_s, size_wh)
        zones = tuple({"inside": dict(zone.inside), "dwell_s": zone.dwell_s} for zone in counts.zones)
        return {**fields, "events": tuple(events), "zones": zones, "counts": counts}
