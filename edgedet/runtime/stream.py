"""Detections for each frame of one or more sources, while the next frames are decoded."""

import atexit
import logging
import math
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from edgedet.detections import Detections
from edgedet.devices.cpu import usable_cores
from edgedet.errors import EdgedetError
from edgedet.runtime.frames import FrameDetections
from edgedet.streams.finding import Sources, find_sources
from edgedet.streams.reading import Ended, Frame, Item, Reader
from edgedet.streams.source import Source
from edgedet.tracking.shapes import ShapeLike, read_shapes

if TYPE_CHECKING:
    from edgedet.runtime.detector import Detector
    from edgedet.runtime.following import Follower

log = logging.getLogger(__name__)

OnError = Callable[[EdgedetError], None]
Shapes = ShapeLike | Iterable[ShapeLike] | None

DEFAULT_RETRY = 5
_FEWEST_FOR_PARALLEL = 48  # images. For fewer, compiling the model for throughput costs more than it saves.
_MOST_DECODERS = 8
_THREADS_PER_CALL = 2  # so that a frame is always waiting when the network finishes one


class _Detected(NamedTuple):
    frame: Frame
    size_wh: tuple[int, int]
    found: Detections


_Outcome = _Detected | Ended


def stream(
    detector: "Detector",
    sources: Sources,
    *,
    track: bool = False,
    lines: Shapes = None,
    zones: Shapes = None,
    retry: int | Literal["forever"] = DEFAULT_RETRY,
    on_error: OnError | None = None,
    on_end: Callable[[Source], None] | None = None,
) -> Generator[FrameDetections, None, None]:
    """Check the arguments now, and give a generator of each frame's detections. See `Detector.stream`."""
    found, missing = find_sources(sources)
    if missing and not (found or on_error):
        raise EdgedetError("\n".join(map(str, missing)))
    run = _Run(detector, read_retry(retry), on_error, on_end)
    shapes = read_shapes("line", lines), read_shapes("zone", zones)
    if track or any(shapes):
        _require_videos(found)
        run.follow(*shapes)
    return run.frames(found, missing)


def read_retry(retry: object) -> float:
    """The number of tries, from a number or 'forever'."""
    text = str(retry).lower()
    if not (text == "forever" or text.isdecimal()):
        raise EdgedetError(f"retry must be a number of tries or 'forever', not {retry!r}.")
    return math.inf if text == "forever" else float(text)


def _require_videos(sources: Sequence[Source]) -> None:
    if images := sum(not source.is_video for source in sources):
        if images == len(sources):
            raise EdgedetError("Tracking and counting need a video or a stream, and only images were given.")
        log.warning("Only videos and streams are tracked and counted. Images left out of that: %d.", images)


class _Run:
    def __init__(
        self, detector: "Detector", retries: float, on_error: OnError | None, on_end: Callable[[Source], None] | None
    ) -> None:
        self._detector, self._retries, self._failures = detector, retries, list[EdgedetError]()
        self._on_error, self._on_end = on_error or self._failures.append, on_end
        self._lowest_score = detector.score
        self._new_follower: Callable[[_Detected], Follower] | None = None
        self._followers: dict[Source, Follower] = {}
        self._served, self._refused = Counter[Source](), set[Source]()

    def follow(self, lines: list[Any], zones: list[Any]) -> None:
        from edgedet.runtime.following import Follower
        from edgedet.tracking.counting import Counts
        from edgedet.tracking.tracker import WEAK_SCORE

        def new_follower(first: _Detected) -> Follower:
            counts = Counts(lines, zones)
            counts.require_in_frame(first.size_wh, first.frame.source.name)
            return Follower(self._detector.score, counts if lines or zones else None)

        self._new_follower, self._lowest_score = new_follower, min(self._lowest_score, WEAK_SCORE)

    def frames(self, sources: list[Source], missing: list[EdgedetError]) -> Generator[FrameDetections, None, None]:
        for error in missing:
            self._on_error(error)
        reader = Reader(sources, self._retries, self._detector.spec.batch)
        finish = reader.close
        try:
            with closing(self._outcomes(reader, sources)) as batches:
                for outcomes in batches:
                    for outcome in outcomes:
                        if isinstance(outcome, Ended):
                            self._end(*outcome)
                        elif (frame := self._serve(outcome, reader)) is not None:
                            yield frame
        except KeyboardInterrupt:  # the caller's files come first, and cameras may be slow to close
            finish = reader.stop
            atexit.register(reader.close)
            raise
        finally:
            finish()
        if self._failures:
            raise EdgedetError("\n".join(map(str, self._failures)))

    def _outcomes(self, reader: Reader, sources: list[Source]) -> Generator[list[_Outcome], None, None]:
        """Each batch's results in order. One stream runs in this thread, for the least delay; others use all cores."""
        has_streams, has_videos = not all(each.path for each in sources), any(each.is_video for each in sources)
        if len(sources) <= 1 and (has_streams or not has_videos):
            yield from map(self._detect, iter(partial(reader.take, wait=True), []))
            return
        is_long = has_videos or len(sources) >= _FEWEST_FOR_PARALLEL
        with self._detector.parallel() if is_long else nullcontext(1) as calls:
            for_files = max(_THREADS_PER_CALL * calls, min(usable_cores(), _MOST_DECODERS))
            workers = min(calls, len(sources)) if has_streams else for_files
            most_pending = workers if has_streams else 2 * workers  # a live frame must not grow old in a queue
            yield self._detect(reader.take(wait=True))  # alone, as a runtime sets itself up in its first call
            with ThreadPoolExecutor(workers) as pool:
                pending = deque[Future[list[_Outcome]]]()
                while True:
                    while len(pending) < most_pending and (items := reader.take(wait=not pending)):
                        pending.append(pool.submit(self._detect, items))
                    if not pending:
                        return
                    yield pending.popleft().result()

    def _detect(self, items: list[Item]) -> list[_Outcome]:
        outcomes: list[Any] = list(items)
        pictures, fit = {}, self._detector.pipeline.fit_wh
        for place, item in enumerate(items):
            if isinstance(item, Frame):
                try:
                    pictures[place] = item.picture.reduced(fit)
                except EdgedetError as error:
                    outcomes[place] = Ended(item.source, error)
        if pictures:
            images, sizes = zip(*pictures.values(), strict=True)
            results = self._detector.detect_batch(images, sizes, self._lowest_score)
            for place, size_wh, found in zip(pictures, sizes, results, strict=True):
                outcomes[place] = _Detected(outcomes[place], size_wh, found)
        return outcomes

    def _serve(self, detected: _Detected, reader: Reader) -> FrameDetections | None:
        (source, number, time_s, picture), size_wh, found = detected
        if source in self._refused:
            return None
        fields = vars(found)
        if self._new_follower and time_s is None:
            fields = vars(found[found.scores >= self._detector.score])
        elif self._new_follower and time_s is not None:
            if source not in self._followers:
                try:
                    self._followers[source] = self._new_follower(detected)
                except EdgedetError as error:
                    self._refused.add(source)
                    reader.give_up(source)
                    self._on_error(error)
                    return None
            fields = fields | self._followers[source].follow(found, time_s, size_wh)
        dropped = number - self._served[source]
        if source.is_video:
            self._served[source] += 1
        return FrameDetections(
            **fields, origin=source, picture=picture, size_wh=size_wh, frame=number, time_s=time_s, dropped=dropped
        )

    def _end(self, source: Source, error: Exception | None) -> None:
        if not isinstance(error, EdgedetError | None):
            raise error
        self._followers.pop(source, None)
        if self._served.pop(source, 0) and self._on_end:
            self._on_end(source)
        if error:
            self._on_error(error)
