"""The tracker beside reference trackers on MOTChallenge detections, scored by py-motmetrics.

The references bring their own OpenCV, so they get an environment of their own. supervision's ByteTrack is scored too
if that release has one, as 0.27 does.

python -m venv /tmp/mot && /tmp/mot/bin/pip install trackers motmetrics lap
PYTHONPATH=. /tmp/mot/bin/python benchmarks/tracking.py SEQUENCE...     # folders that hold det.txt and gt.txt
"""

import argparse
from pathlib import Path

import motmetrics
import numpy as np
import supervision
import trackers

from edgedet import boxes
from edgedet.tracking.tracker import Tracker

FPS, SCORE = 25, 0.25


def read_frames(path: Path, count: int | None = None) -> list[np.ndarray]:
    """For each frame, rows of id, four corners and score, best first."""
    rows = np.loadtxt(path, delimiter=",")[:, :7]
    rows[:, 4:6] += rows[:, 2:4]
    rows = rows[np.argsort(-rows[:, 6], kind="stable")]
    return [rows[rows[:, 0] == frame + 1, 1:] for frame in range(count or int(rows[:, 0].max()))]


def ours():
    tracker = Tracker(SCORE)

    def step(frame, rows):
        tracked = tracker.update(rows[:, 1:5], rows[:, 5], np.zeros(len(rows), np.int32), frame / FPS)
        return tracked.track_ids, tracked.xyxy

    return step


def reference(kind):
    tracker = kind(frame_rate=FPS)

    def step(_, rows):
        found = supervision.Detections(rows[:, 1:5], confidence=rows[:, 5], class_id=np.zeros(len(rows), int))
        found = (
            getattr(tracker, "update_with_detections", None)(found) if kind is SUPERVISION else tracker.update(found)
        )
        return found.tracker_id[found.tracker_id >= 0], found.xyxy[found.tracker_id >= 0]

    return step


SUPERVISION = getattr(supervision, "ByteTrack", None)
TRACKERS = {
    "edgedet": ours,
    "SORT (trackers)": lambda: reference(trackers.SORTTracker),
    "ByteTrack (trackers)": lambda: reference(trackers.ByteTrackTracker),
    **({"ByteTrack (supervision)": lambda: reference(SUPERVISION)} if SUPERVISION else {}),
}


def score(step, sequence: Path) -> str:
    truth, tally = read_frames(sequence / "gt.txt"), motmetrics.MOTAccumulator(auto_id=True)
    for frame, (true, rows) in enumerate(zip(truth, read_frames(sequence / "det.txt", len(truth)), strict=True)):
        ids, xyxy = step(frame, rows)
        overlap = boxes.iou(true[:, 1:5], xyxy)
        tally.update(true[:, 0], ids, np.where(overlap >= 0.5, 1 - overlap, np.nan))
    mota, idf1, switches = motmetrics.metrics.create().compute(tally, metrics=["mota", "idf1", "num_switches"]).iloc[0]
    return f"{100 * mota:.1f} | {100 * idf1:.1f} | {switches:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path, nargs="+")
    sequences = parser.parse_args().sequences
    print("| Tracker |", *(f"{each.name} MOTA | IDF1 | Switches |" for each in sequences))
    print("|---|" + "---|" * 3 * len(sequences))
    for name, make in TRACKERS.items():
        print(f"| {name} |", *(f"{score(make(), each)} |" for each in sequences))


if __name__ == "__main__":
    main()
