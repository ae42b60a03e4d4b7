"""Resize, network and NMS. Every frame that edgedet runs goes through this."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from edgedet.backends.base import Candidates, Runner
from edgedet.backends.selection import CROWD_SCORE
from edgedet.data.images import ImageLike, read_reduced
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.inference.nms import suppress
from edgedet.inference.resize import resize_all
from edgedet.letterbox import placement
from edgedet.spec import ModelSpec

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

DEFAULT_SCORE = 0.25
EVAL_SCORE = 0.01
STAGES = ("resize", "network", "nms")
_FEWEST_FOR_PARALLEL = 48  # it may have to compile the model again

ImageSize = tuple[int, int]


class Pipeline:
    def __init__(self, runner: Runner) -> None:
        if not isinstance(runner.spec, ModelSpec):
            raise EdgedetError(
                "This engine was built from a file that was not imported, so its outputs are unknown. "
                "Run `edgedet import` on the ONNX file, and build the engine from what that writes."
            )
        self.runner, self.spec, self.input_wh = runner, runner.spec, runner.spec.input_wh
        self._watch_for_crowds = runner.caps_candidates and self.spec.trained
        self._of_thread = threading.local()

    def fit_wh(self, image_wh: ImageSize) -> ImageSize:
        """The size that an image is scaled to, without any padding."""
        return placement(self.spec.resize, self.input_wh, image_wh)[2:]

    def load(self, image: ImageLike) -> tuple[np.ndarray, ImageSize]:
        """An image's pixels, halved while they still cover the input, and its true width and height."""
        return read_reduced(image, self.fit_wh)

    def detect(
        self,
        images: Sequence[Any],
        sizes: Sequence[ImageSize] | None = None,
        score: float = DEFAULT_SCORE,
        iou: float | None = None,
        laps: list[float] | None = None,
    ) -> list[Detections]:
        """Detect in at most one batch of images.

        With `sizes`, they are BGR arrays that `load` or a decoder has already shrunk from those sizes. `laps` gets the
        time at which each of the first two stages ends.
        """
        if sizes is None:
            images, sizes = zip(*map(self.load, images), strict=True)
        assert sizes
        outputs = self.candidates(images, sizes, score, laps)
        return [self.suppress(each, size, score, iou) for each, size in zip(outputs, sizes, strict=True)]

    def candidates(
        self, images: Sequence[np.ndarray], sizes: Sequence[ImageSize], score: float, laps: list[float] | None = None
    ) -> list[Candidates]:
        if not hasattr(self._of_thread, "pixels"):  # each thread prepares its frames in one buffer
            self._of_thread.pixels = np.empty(self.spec.inputs[0].shape, np.uint8)
        pixels = resize_all(images, self.spec, sizes, self._of_thread.pixels)
        resized = time.perf_counter()
        outputs = self.runner.run_batch(pixels, score)
        if laps is not None:
            laps += resized, time.perf_counter()
        if score and self._watch_for_crowds and any(each.scores[-1] >= max(score, CROWD_SCORE) for each in outputs):
            self._watch_for_crowds = False
            log.warning(
                "An image has more than the %d boxes that this engine gives to NMS, so some objects are lost. "
                "Train with more `candidates` in the recipe, or run on the CPU, which has no such limit.",
                self.spec.candidates,
            )
        return outputs

    def suppress(self, found: Candidates, image_wh: ImageSize, score: float, iou: float | None = None) -> Detections:
        return suppress(found, self.spec, image_wh, score, self.spec.nms_iou if iou is None else iou)

    def each(
        self,
        images: Iterable[ImageLike],
        score: float,
        finish: Callable[[Candidates, ImageSize], Result],
    ) -> Iterator[Result]:
        """Load and run each image, and yield in order what `finish` makes of its candidates and size.

        A list is shared between the cores. An iterator is not read ahead, since it may be a live camera.
        """

        def run(batch: list[ImageLike]) -> list[Result]:
            pixels, sizes = zip(*map(self.load, batch), strict=True)
            return list(map(finish, self.candidates(pixels, sizes, score), sizes))

        waiting = iter(images)
        batches = iter(lambda: list(islice(waiting, self.spec.batch)), [])
        many = isinstance(images, Sequence) and len(images) >= _FEWEST_FOR_PARALLEL
        with self.runner.parallel() if many else nullcontext(1) as workers:
            for results in map_ahead(run, batches, workers) if workers > 1 else map(run, batches):
                yield from results


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """Like `map`, in several threads. Only a few results wait at a time, so memory stays flat."""
    items = iter(items)
    yield from map(function, islice(items, 1))  # alone, since libraries set themselves up on their first call
    with ThreadPoolExecutor(workers) as pool:
        pending = deque[Future[Result]]()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
