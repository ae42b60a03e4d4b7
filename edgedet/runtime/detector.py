"""The one way to run any model on an image."""

import os
import weakref
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from edgedet.arguments import OnProgress, PathLike, Size, no_progress, require_number
from edgedet.backends.base import Runner
from edgedet.class_names import class_mask
from edgedet.data.images import ImageLike
from edgedet.detections import Detections
from edgedet.engines.opening import open_model
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.inference.pipeline import DEFAULT_SCORE, ImageSize, Pipeline
from edgedet.inference.tiling import TiledPipeline
from edgedet.sources import locate
from edgedet.spec import Precision

if TYPE_CHECKING:
    from edgedet.runtime.frames import FrameDetections

Classes = str | int | Iterable[str | int]


class Detector:
    """Finds objects in images.

    `model` is an engine, an ONNX file, a checkpoint, a `Model` or the name of shipped weights. An engine runs as it
    is. Anything else becomes the fastest checked engine for this machine, which is built once and cached; `device`,
    `backend`, `precision` and `size` override that choice.

    Boxes that score below `score` are dropped, and so are those whose class is not in `classes`. `iou` is the overlap
    at which NMS merges boxes of one class; it defaults to the model's own. `tile` finds small objects in a large
    picture by running the network on overlapping parts of it.

    A Detector may be called from several threads, and may be pickled.
    """

    def __init__(
        self,
        model: PathLike | Runner,
        *,
        score: float = DEFAULT_SCORE,
        iou: float | None = None,
        classes: Classes | None = None,
        device: str | None = None,
        backend: str | None = None,
        precision: Precision | None = None,
        size: Size | None = None,
        tile: bool = False,
        on_progress: OnProgress = no_progress,
    ) -> None:
        _require_thresholds(score, iou)
        self.tile = tile
        self._opens_with: tuple[str, BuildRequest, str | None] | None = None
        if isinstance(model, Runner):  # it stays its owner's to close
            self._attach(model, lambda: None)
        else:
            request = BuildRequest(precision, device, size=size, on_progress=on_progress)
            runner = open_model(model, request, backend).runner
            self._attach(runner, runner.close)
            again = BuildRequest(precision, device or (None if runner.gpu else "cpu"), size=size)
            self._opens_with = (locate(model).absolute_name, again, backend)
        self.score, self.iou = score, self.spec.nms_iou if iou is None else iou
        self._wanted = None if classes is None else class_mask(classes, self.classes)

    def _attach(self, runner: Runner, close: Any) -> None:
        self._process = os.getpid()
        # A Detector that is dropped unclosed must not keep GPU memory.
        self._free = weakref.finalize(self, _close_in, self._process, close)
        self._pipeline: Pipeline | None = (TiledPipeline if self.tile else Pipeline)(runner)
        self.spec = self._pipeline.spec

    @property
    def pipeline(self) -> Pipeline:
        if self._pipeline is None:
            raise EdgedetError("This Detector is closed. Use it inside its `with` block, or make a new one.")
        if self._process != os.getpid():
            if self._pipeline.runner.gpu or not self._opens_with:
                raise EdgedetError("This Detector cannot run in a forked process. Start processes with 'spawn'.")
            self._reopen()
        return self._pipeline

    @property
    def backend(self) -> Runner:
        """What runs the network. It has a `name`, a `version`, and `gpu`, which is None on the CPU."""
        return self.pipeline.runner

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def precision(self) -> Precision:
        return self.spec.precision

    @overload
    def __call__(self, image: ImageLike, **thresholds: Any) -> Detections: ...

    @overload
    def __call__(self, image: list[ImageLike], **thresholds: Any) -> list[Detections]: ...

    def __call__(  # type: ignore[misc]
        self,
        image: ImageLike | list[ImageLike],
        *,
        score: float | None = None,
        iou: float | None = None,
        classes: Classes | None = None,
    ) -> Detections | list[Detections]:
        """Detect in a path, a PIL image or a BGR array, or in a list of them. The keywords hold for this call only.

        Boxes are in pixels of the upright image, best first.
        """
        if isinstance(image, list | tuple):
            return list(self.each(image, score=score, iou=iou, classes=classes))
        return self.detect_batch([image], None, score, iou, classes)[0]

    def each(
        self,
        images: ImageLike | Iterable[ImageLike],
        *,
        score: float | None = None,
        iou: float | None = None,
        classes: Classes | None = None,
    ) -> Iterator[Detections]:
        """Yield each image's detections in turn. This fills batches, and shares a list between the cores."""
        pipeline, (score, iou, wanted) = self.pipeline, self._thresholds(score, iou, classes)
        is_one = not isinstance(images, Iterable) or isinstance(images, str) or getattr(images, "ndim", 4) < 4
        # The iterator holds `self`, which would close its engine if it were dropped.
        return pipeline.each(
            [images] if is_one else images,  # type: ignore[arg-type,list-item]
            score,
            lambda candidates, size: _only(self.pipeline.suppress(candidates, size, score, iou), wanted),
        )

    def detect_batch(
        self,
        images: Sequence[ImageLike],
        sizes: Sequence[ImageSize] | None = None,
        score: float | None = None,
        iou: float | None = None,
        classes: Classes | None = None,
        laps: list[float] | None = None,
    ) -> list[Detections]:
        """`Pipeline.detect`, with this Detector's thresholds and classes as the defaults."""
        score, iou, wanted = self._thresholds(score, iou, classes)
        return [_only(each, wanted) for each in self.pipeline.detect(images, sizes, score, iou, laps)]

    def _thresholds(
        self, score: float | None, iou: float | None, classes: Classes | None
    ) -> tuple[float, float, np.ndarray | None]:
        _require_thresholds(score, iou)
        wanted = self._wanted if classes is None else class_mask(classes, self.classes)
        return self.score if score is None else score, self.iou if iou is None else iou, wanted

    def parallel(self) -> AbstractContextManager[int]:
        """Favour throughput over latency inside the block, and give the number of threads worth calling from."""
        return self.backend.parallel()

    def stream(self, *sources: Any, **options: Any) -> "Generator[FrameDetections, None, None]":
        """Yield the detections of each image or frame of files, folders, patterns, cameras, URLs and pipelines.

        Each argument is one source or a list. Files are read in order, and live sources all at once. The options:

        - `track=True` gives each frame `track_ids`. `lines` and `zones`, in pixels, also give `events` and `counts`.
        - `retry` is how often a lost stream is tried again: a number, or "forever".
        - `on_error` takes the error of a source that fails. Without it, that is raised after the others are read.
        - `on_end` takes the `origin` of each video or stream after its last frame.
        """
        from edgedet.runtime.stream import stream

        return stream(self, sources, **options)

    def close(self) -> None:
        self._free()
        self._pipeline = None

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Detector of {self.spec.architecture}: {self._pipeline.runner if self._pipeline else 'closed'}>"

    def __getstate__(self) -> dict[str, Any]:
        if not self._opens_with:
            raise EdgedetError("Only a Detector that was made from a file or a name can be pickled.")
        return {name: value for name, value in vars(self).items() if name not in ("_pipeline", "_free")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reopen()

    def _reopen(self) -> None:
        assert self._opens_with
        runner = open_model(*self._opens_with).runner
        self._attach(runner, runner.close)


def _close_in(process: int, close: Any) -> None:
    if process == os.getpid():  # a forked process must leave its parent's GPU alone
        close()


def _require_thresholds(score: float | None, iou: float | None) -> None:
    for name, value in (("score", score), ("iou", iou)):
        if value is not None:
            require_number(value, name, 0, 1)


def _only(found: Detections, wanted: np.ndarray | None) -> Detections:
    return found if wanted is None else found[wanted[found.class_ids]]
