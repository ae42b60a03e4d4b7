"""Detections for each frame of a source, while the next frames are decoded."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.streams.reading import Frame, read_ahead
from edgedet.streams.source import Source

OnError = Callable[[EdgedetError], None]


@dataclass(frozen=True, eq=False)
class FrameDetections(Detections):
    origin: Source
    frame: int
    """Its place in the source, from 0."""
    image: np.ndarray
    dropped: int
    """How many of this source's frames have been passed over so far. Only a live source drops any."""

    @property
    def source(self) -> str:
        return self.origin.name


def detect_in(
    sources: Sequence[Source],
    detect: Callable[[list[np.ndarray]], list[Detections]],
    batch: int,
    on_error: OnError | None,
) -> Generator[FrameDetections, None, None]:
    origin, served, failures = None, 0, list[EdgedetError]()
    with closing(_batches(sources, batch, on_error or failures.append)) as batches:
        for frames in batches:
            for (source, number, bgr), found in zip(frames, detect([frame.bgr for frame in frames]), strict=True):
                origin, served = source, served + 1 if source is origin else 0
                yield FrameDetections(**vars(found), origin=source, frame=number, image=bgr, dropped=number - served)
    if failures:
        raise EdgedetError("\n".join(map(str, failures)))


def _batches(sources: Sequence[Source], size: int, on_error: OnError) -> Generator[list[Frame], None, None]:
    waiting: list[Frame] = []
    with closing(read_ahead(sources)) as items:
        for item in items:
            if isinstance(item, EdgedetError):
                on_error(item)
                continue
            waiting.append(item)
            if len(waiting) == size or item.source.is_live:  # filling a batch would make a live frame old
                yield waiting
                waiting = []
    if waiting:
        yield waiting
