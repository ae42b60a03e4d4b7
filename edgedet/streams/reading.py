"""Reads sources on threads of their own. A file waits for the detector; a live source drops frames instead."""

import itertools
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from edgedet.errors import EdgedetError
from edgedet.streams.source import Picture, Source, SourceLostError

log = logging.getLogger(__name__)

RETRY_AFTER_S = (0.5, 1, 2, 4, 8)
"""The pauses between tries. The last one repeats."""
MOST_STREAMS = 64

_STEADY_FRAMES = 100  # after this many, a stream has earned its retries back
_READ_AHEAD = 4
_LAST_READ_S = 1


class Frame(NamedTuple):
    source: Source
    number: int
    time_s: float | None
    picture: Picture


class Ended(NamedTuple):
    """Follows the last frame of a video or stream."""

    source: Source
    error: Exception | None


Item = Frame | Ended


class Reader:
    """Files are read one after another. Each camera, URL and pipeline is read beside them, in a lane of its own."""

    def __init__(self, sources: Sequence[Source], retries: float, batch: int) -> None:
        self._sources, self._retries, self._batch = sources, retries, batch
        self._changed, self._stopping, self._given_up = threading.Condition(), threading.Event(), set[Source]()
        files, streams = [each for each in sources if each.path], [each for each in sources if not each.path]
        if len(streams) > MOST_STREAMS:
            log.warning("%d streams are read at once. Each of the others waits until one ends.", MOST_STREAMS)
        shares = [iter(files)] * bool(files) + [iter(streams)] * min(len(streams), MOST_STREAMS)
        self._lanes = deque(deque[Item]() for _ in shares)
        self._running, self._fills_batches = len(shares), not streams
        self._threads = [
            threading.Thread(target=self._run, args=pair, daemon=True) for pair in zip(shares, self._lanes, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    def take(self, *, wait: bool) -> list[Item]:
        """Up to a batch of frames, from the lanes in turn. With `wait`, none means that every source has ended.

        Files alone fill whole batches. With a stream among the sources, a batch takes what is there.
        """
        with self._changed:
            if not self._changed.wait_for(self._is_ready, None if wait else 0):
                return []
            items, frames = list[Item](), 0
            while frames < self._batch and any(self._lanes):
                if self._lanes[0]:
                    items.append(self._lanes[0].popleft())
                    frames += isinstance(items[-1], Frame)
                self._lanes.rotate(-1)
            self._changed.notify_all()
            return items

    def give_up(self, source: Source) -> None:
        """Read no more of one source."""
        self._given_up.add(source)

    def stop(self) -> None:
        with self._changed:
            self._stopping.set()
            self._changed.notify_all()

    def close(self) -> None:
        """Stop, and wait a moment for the sources to close. One that is silent is left to end by itself."""
        self.stop()
        for source in self._sources:
            source.interrupt()
        deadline = time.monotonic() + _LAST_READ_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _is_ready(self) -> bool:
        return not self._running or sum(map(len, self._lanes)) >= (self._batch if self._fills_batches else 1)

    def _run(self, sources: Iterator[Source], lane: deque[Item]) -> None:
        for source in itertools.takewhile(lambda _: not self._stopping.is_set(), sources):
            try:
                self._read(source, lane)
            except Exception as error:  # for the thread that takes it to report or raise
                self._put(lane, Ended(source, error))
            else:
                if source.is_video:
                    self._put(lane, Ended(source, None))
        with self._changed:
            self._running -= 1
            self._changed.notify_all()

    def _read(self, source: Source, lane: deque[Item]) -> None:
        number, tries, timeline = 0, 0, _Timeline()
        while not self._stopping.is_set():
            connected_at = number
            try:
                with closing(source.frames()) as shots:
                    for picture, time_s, lost in shots:
                        time_s = timeline.place(time_s, number == connected_at) if source.is_video else None
                        self._put(lane, Frame(source, number + lost, time_s, picture))
                        number += lost + 1
                        if self._stopping.is_set() or source in self._given_up:
                            break
                return
            except SourceLostError as error:
                # One that never worked is more likely mistyped than away, except for a service that starts first.
                if self._stopping.is_set() or not (source.is_live if number else self._retries == math.inf):
                    raise
                tries = 0 if number - connected_at >= _STEADY_FRAMES else tries
                if tries >= self._retries:
                    raise EdgedetError(f"{error} It did not come back in {tries} tries." if tries else error) from None
                pause, tries = RETRY_AFTER_S[min(tries, len(RETRY_AFTER_S) - 1)], tries + 1
                log.warning("%s Trying again in %g s.", error, pause)
                self._stopping.wait(pause)

    def _put(self, lane: deque[Item], item: Item) -> None:
        with self._changed:
            if isinstance(item, Frame) and item.source.is_live and lane and isinstance(lane[-1], Frame):
                lane.pop()
            self._changed.wait_for(lambda: len(lane) < _READ_AHEAD + self._batch or self._stopping.is_set())
            lane.append(item)
            self._changed.notify_all()


class _Timeline:
    """Seconds from a source's first frame, through any number of connections."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._offset_s = self._last_s = 0.0

    def place(self, time_s: float | None, is_new_connection: bool) -> float:
        if self._began is None:
            self._began, self._last_s = time.monotonic(), time_s or 0.0
            return self._last_s
        if time_s is None or is_new_connection:
            self._offset_s = max(time.monotonic() - self._began, self._last_s + 1e-3) - (time_s or 0)
        self._last_s = round(self._offset_s + (time_s or 0), 6)
        return self._last_s
