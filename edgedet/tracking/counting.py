"""Counts the tracks that cross lines and stay in zones.

An object is where the centre of its box is. It changes side only once it is a margin past the line or the zone's edge,
so a box that jitters there is counted once.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from edgedet.tracking.shapes import require_in_frame

Event = dict[str, Any]

_MARGIN_OF_BOX, _LEAST_MARGIN_PX, _MOST_MARGIN_OF_FRAME = 0.25, 6, 0.05


class Sighting(NamedTuple):
    track_id: int
    label: str
    centre: complex
    width: float
    height: float


@dataclass
class _Approach:
    side: bool
    """The side that it was last counted on, or began on."""
    place: complex
    passed_between_ends: bool = False


@dataclass
class _Stay:
    label: str
    since_s: float
    seen_s: float


class LineCounter:
    """Forward is towards the left of someone who walks from the first point to the second."""

    def __init__(self, points: np.ndarray) -> None:
        self.points, self.forward, self.back = points, Counter[str](), Counter[str]()
        self._start, end = (complex(x, y) for x, y in points.tolist())
        self._length = abs(end - self._start)
        self._turn = (end - self._start).conjugate() / self._length
        self._tracks: dict[int, _Approach] = {}

    def see(self, seen: Sighting, most_margin: float) -> Event | None:
        place = (seen.centre - self._start) * self._turn  # along the line, and across it; the left is negative
        is_left = place.imag < 0
        track = self._tracks.get(seen.track_id) or self._tracks.setdefault(seen.track_id, _Approach(is_left, place))
        before, track.place = track.place, place
        if is_left != (before.imag < 0):
            along = before.real + (place.real - before.real) * before.imag / (before.imag - place.imag)
            track.passed_between_ends = 0 <= along <= self._length
        if is_left == track.side:
            return None
        if abs(place.imag) < _margin(
            math.hypot(seen.width * self._turn.imag, seen.height * self._turn.real), most_margin
        ):
            return None
        track.side = is_left
        if not track.passed_between_ends:
            return None
        (self.forward if is_left else self.back)[seen.label] += 1
        return {"event": "forward" if is_left else "back", "track_id": seen.track_id, "label": seen.label}

    def forget(self, track_id: int) -> None:
        self._tracks.pop(track_id, None)


class ZoneCounter:
    def __init__(self, points: np.ndarray) -> None:
        self.points, self.entered, self.most_inside = points, Counter[str](), 0
        self._past_seconds, self._stays = dict[str, float](), dict[int, _Stay]()

    @property
    def inside(self) -> Counter[str]:
        return Counter(stay.label for stay in self._stays.values())

    @property
    def dwell_s(self) -> dict[int, float]:
        """How long each track that is inside has been there."""
        return {track_id: round(stay.seen_s - stay.since_s, 3) for track_id, stay in self._stays.items()}

    @property
    def seconds(self) -> dict[str, float]:
        """For each class, the time that all its objects have spent inside."""
        total = dict(self._past_seconds)
        for stay in self._stays.values():
            total[stay.label] = total.get(stay.label, 0) + stay.seen_s - stay.since_s
        return total

    def see(self, seen: Sighting, most_margin: float, time_s: float) -> Event | None:
        depth = cv2.pointPolygonTest(self.points, (seen.centre.real, seen.centre.imag), True)
        if stay := self._stays.get(seen.track_id):
            stay.seen_s = time_s if depth >= 0 else stay.seen_s
            # The whole margin lies outside, so that a zone may be narrower than the objects in it.
            is_out = -depth > _LEAST_MARGIN_PX + _margin(min(seen.width, seen.height), most_margin / 2)
            return self.forget(seen.track_id) if is_out else None
        if depth < 0:
            return None
        self._stays[seen.track_id] = _Stay(seen.label, time_s, time_s)
        self.entered[seen.label] += 1
        return {"event": "enter", "track_id": seen.track_id, "label": seen.label}

    def forget(self, track_id: int) -> Event | None:
        if not (stay := self._stays.pop(track_id, None)):
            return None
        seconds = stay.seen_s - stay.since_s
        self._past_seconds[stay.label] = self._past_seconds.get(stay.label, 0) + seconds
        return {"event": "leave", "track_id": track_id, "label": stay.label, "seconds": round(seconds, 3)}


class Counts:
    """The running totals of one source."""

    def __init__(self, lines: Sequence[np.ndarray], zones: Sequence[np.ndarray]) -> None:
        self.lines, self.zones = list(map(LineCounter, lines)), list(map(ZoneCounter, zones))

    def require_in_frame(self, size_wh: tuple[int, int], source: str) -> None:
        for line in self.lines:
            require_in_frame("line", line.points, size_wh, source)
        for zone in self.zones:
            require_in_frame("zone", zone.points, size_wh, source)

    def update(
        self,
        xyxy: np.ndarray,
        track_ids: np.ndarray,
        labels: Sequence[str],
        ended: Sequence[int],
        time_s: float,
        size_wh: tuple[int, int],
    ) -> list[Event]:
        """Take a frame's tracked boxes and the tracks that have ended, and give what happened."""
        most_margin, events = _MOST_MARGIN_OF_FRAME * math.hypot(*size_wh), list[Event]()
        sightings = [
            Sighting(track_id, label, complex(left + right, top + bottom) / 2, right - left, bottom - top)
            for (left, top, right, bottom), track_id, label in zip(
                xyxy.tolist(), track_ids.tolist(), labels, strict=True
            )
        ]
        for number, line in enumerate(self.lines):
            for track_id in ended:
                line.forget(track_id)
            events += [{"line": number, **event} for seen in sightings if (event := line.see(seen, most_margin))]
        for number, zone in enumerate(self.zones):
            changes = [*map(zone.forget, ended), *(zone.see(seen, most_margin, time_s) for seen in sightings)]
            events += [{"zone": number, **event} for event in changes if event]
            zone.most_inside = max(zone.most_inside, zone.inside.total())
        return events

    def to_dict(self) -> dict[str, Any]:
        return totals([self])


def totals(sources: Sequence[Counts]) -> dict[str, Any]:
    """The counts of one or more sources added up, ready for JSON."""
    lines = [
        {
            "points": same[0].points.tolist(),
            "forward": _added(each.forward for each in same),
            "back": _added(each.back for each in same),
        }
        for same in zip(*(source.lines for source in sources), strict=True)
    ]
    zones = [
        {
            "points": same[0].points.tolist(),
            "entered": _added(each.entered for each in same),
            "inside": _added(each.inside for each in same),
            "seconds": _added(each.seconds for each in same),
            "most_inside": max(each.most_inside for each in same),
        }
        for same in zip(*(source.zones for source in sources), strict=True)
    ]
    return {"lines": lines, "zones": zones}


def _added(amounts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    total = Counter[str]()
    for each in amounts:
        total.update(each)
    return {label: round(amount, 3) for label, amount in sorted(total.items())}


def _margin(side: float, most: float) -> float:
    return max(_LEAST_MARGIN_PX, min(_MARGIN_OF_BOX * side, most))
