"""What `predict` prints: a line for an image, and for a video a progress bar and then its totals."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edgedet.cli.console import note, say
from edgedet.detections import Detections
from edgedet.runtime.frames import FrameDetections
from edgedet.streams.source import Source
from edgedet.tracking.shapes import describe

_REDRAW_S = 0.1


def summary(found: Detections) -> str:
    pairs = zip(found.labels, found.scores, strict=True)
    return ", ".join(f"{label} {score:.2f}" for label, score in pairs) or "nothing"


class Printer:
    def __init__(self, as_json: bool, on_progress: Callable[..., None]) -> None:
        self._as_json, self._tallies, self._drawn_at = as_json, dict[Source, _Tally](), 0.0
        # JSON lines on a terminal would run through the bar.
        self._on_progress = (lambda *_: None) if as_json and sys.stdout.isatty() else on_progress

    def add(self, found: FrameDetections, saved: Path | None) -> None:
        if found.origin.is_video:
            if found.origin not in self._tallies:
                self._tallies[found.origin] = _Tally(found, saved)
            self._tallies[found.origin].add(found)
            self._show_progress(found)
        if self._as_json:
            print(json.dumps({**found.to_dict(), "saved": saved and str(saved)}), flush=True)
        elif not found.origin.is_video:
            say(f"{found.source}: {summary(found)}{f'  -> {saved}' if saved else ''}")

    def end(self, origin: Source) -> None:
        if tally := self._tallies.pop(origin, None):
            self._on_progress(1)
            note(tally.heading())
            for line in tally.totals():
                (note if self._as_json else say)(f"  {line}")

    def close(self) -> None:
        for origin in list(self._tallies):
            self.end(origin)

    def _show_progress(self, found: FrameDetections) -> None:
        if time.monotonic() - self._drawn_at < _REDRAW_S:
            return
        self._drawn_at, tallies, duration_s = time.monotonic(), self._tallies.values(), found.origin.duration_s
        share = min((found.time_s or 0) / duration_s, 0.999) if duration_s and len(tallies) == 1 else None
        frames, fps = sum(each.frames for each in tallies), sum(each.fps for each in tallies)
        self._on_progress(share, f"{frames:,} frames, {fps:.0f} FPS")


class _Tally:
    def __init__(self, first: FrameDetections, saved: Path | None) -> None:
        self.frames, self._last, self._saved = 0, first, saved
        self._began = self._latest = time.perf_counter()
        self._frames_with, self._most, self._tracks = Counter[int](), Counter[int](), 0

    @property
    def fps(self) -> float:
        return (self.frames - 1) / max(self._latest - self._began, 1e-9)

    def add(self, found: FrameDetections) -> None:
        self.frames, self._last, self._latest = self.frames + 1, found, time.perf_counter()
        for class_id, count in Counter(found.class_ids.tolist()).items():
            self._frames_with[class_id] += 1
            self._most[class_id] = max(self._most[class_id], count)
        if found.track_ids is not None:
            self._tracks = max([self._tracks, *found.track_ids.tolist()])

    def heading(self) -> str:
        last, rate = self._last, f" at {self.fps:.1f} FPS" if self.frames > 1 else ""
        dropped, ending = last.dropped + last.origin.lost_at_end, f"  -> {self._saved}" if self._saved else ""
        return f"{last.source}: {self.frames} frames{rate}, {dropped} dropped{ending}"

    def totals(self) -> list[str]:
        last = self._last
        lines = [
            f"{last.classes[class_id]}: in {frames} of {self.frames} frames, up to {self._most[class_id]} at once"
            for class_id, frames in self._frames_with.most_common()
        ] or ["nothing found"]
        if last.track_ids is not None:
            lines.append(f"tracks: {self._tracks}")
        for line in last.counts.lines if last.counts else ():
            lines.append(f"{describe('line', line.points)}: forward {_listed(line.forward)}; back {_listed(line.back)}")
        for zone in last.counts.zones if last.counts else ():
            stay = f", for {sum(zone.seconds.values()) / zone.entered.total():.1f} s on average" if zone.entered else ""
            lines.append(f"{describe('zone', zone.points)}:")
            lines.append(f"  entered {_listed(zone.entered)}{stay}")
            lines.append(f"  up to {zone.most_inside} inside at once, and {zone.inside.total()} at the end")
        return lines


def _listed(counts: dict[str, Any]) -> str:
    return ", ".join(f"{count} {label}" for label, count in sorted(counts.items())) or "0"
