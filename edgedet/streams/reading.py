"""Decodes on a thread of its own. A file waits for the detector; a live source never does, and drops frames instead."""

import logging
import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from edgedet.errors import EdgedetError
from edgedet.streams.source import Source

log = logging.getLogger(__name__)

RETRY_AFTER_S = (0.5, 1, 2, 4, 8)
_STEADY_FRAMES = 100  # after this many, a stream has earned its retries back
_READ_AHEAD = 4
_LAST_READ_S = 11


class Frame(NamedTuple):
    source: Source
    number: int
    bgr: np.ndarray


def read_ahead(sources: Sequence[Source]) -> Generator[Frame | EdgedetError, None, None]:
    """Each source's frames in turn. One that fails gives its error, and the next is read."""
    reader = _Reader(sources)
    reader.start()
    try:
        while (item := reader.take()) is not None:
            if isinstance(item, Exception) and not isinstance(item, EdgedetError):
                raise item
            yield item
    finally:
        reader.stop()


class _Reader(threading.Thread):
    def __init__(self, sources: Sequence[Source]) -> None:
        super().__init__(daemon=True)
        self._sources, self._waiting = sources, deque[Frame | Exception | None]()
        self._changed, self._stopping = threading.Condition(), threading.Event()

    def take(self) -> Frame | Exception | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            self._changed.notify_all()
            return self._waiting.popleft()

    def stop(self) -> None:
        with self._changed:
            self._stopping.set()
            self._changed.notify_all()
        for source in self._sources:
            source.interrupt()
        self.join(_LAST_READ_S)

    def run(self) -> None:
        for source in self._sources:
            try:
                self._read(source)
            except Exception as error:  # for the thread that takes it to report or raise
                self._put(error)
        self._put(None)

    def _read(self, source: Source) -> None:
        number, pauses = 0, iter(RETRY_AFTER_S)
        while not self._stopping.is_set():
            connected_at = number
            try:
                with closing(source.frames()) as frames:  # type: ignore[type-var]
                    for bgr in frames:
                        self._put(Frame(source, number, bgr))
                        number += 1
                        if self._stopping.is_set():
                            break
                return
            except EdgedetError as error:
                if not (source.is_live and number) or self._stopping.is_set():
                    raise
                pauses = iter(RETRY_AFTER_S) if number - connected_at >= _STEADY_FRAMES else pauses
                if (pause := next(pauses, None)) is None:
                    raise EdgedetError(f"{error} It did not come back in {len(RETRY_AFTER_S)} tries.") from error
                log.warning("%s Trying again in %g s.", error, pause)
                self._stopping.wait(pause)

    def _put(self, item: Frame | Exception | None) -> None:
        with self._changed:
            last = self._waiting[-1] if self._waiting else None
            if (
                isinstance(item, Frame)
                and item.source.is_live
                and isinstance(last, Frame)
                and last.source is item.source
            ):
                self._waiting.pop()
            self._changed.wait_for(lambda: len(self._waiting) < _READ_AHEAD or self._stopping.is_set())
            self._waiting.append(item)
            self._changed.notify_all()
