"""The one way to run any model on an image."""

import weakref
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from edgedet.data.dataset import class_key
from edgedet.data.images import ImageLike, as_bgr
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.runtime.backend import Backend
from edgedet.runtime.frame import DEFAULT_SCORE, resize_all, suppress
from edgedet.runtime.loading import open_backend
from edgedet.runtime.stream import FrameDetections, OnError, detect_in
from edgedet.streams.finding import SourceLike, find_sources


class Detector:
    """Finds objects in images.

    `model` is an engine, an ONNX file, a checkpoint or the name of shipped weights. Boxes scored below `score` are
    dropped, as are those of classes not in `classes`.
    `iou` is the overlap at which NMS merges boxes of one class; it defaults to the model's own.
    `device` and `backend` default to the best present for that form of model. One Detector may be called from any
    number of threads.
    """

    def __init__(
        self,
        model: str | Path | Backend,
        *,
        score: float = DEFAULT_SCORE,
        iou: float | None = None,
        classes: Iterable[str] | None = None,
        device: str | None = None,
        backend: str | None = None,
    ) -> None:
        for name, value in (("score", score), ("iou", iou)):
            if value is not None and not 0 <= value <= 1:
                raise EdgedetError(f"{name} must be between 0 and 1, not {value}.")
        self._backend: Backend | None = model if isinstance(model, Backend) else open_backend(model, device, backend)
        self.spec = self._backend.spec
        if self.spec.foreign_inputs:
            raise EdgedetError(
                "This engine was built from a file that was not imported, so its outputs are unknown. "
                "Run `edgedet import` on the ONNX file, and build the engine from what that writes."
            )
        self.score, self.iou = score, self.spec.nms_iou if iou is None else iou
        # A Detector that is dropped unclosed must not keep GPU memory. A backend that was lent stays its owner's.
        self._free = weakref.finalize(self, (lambda: None) if model is self._backend else self._backend.close)
        self._wanted = None if classes is None else _chosen(classes, self.spec.classes)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def backend(self) -> Backend:
        if self._backend is None:
            raise EdgedetError("This Detector is closed. Use it inside its `with` block, or make a new one.")
        return self._backend

    def __call__(self, image: ImageLike) -> Detections:
        """Take a path, a PIL image or a BGR uint8 array; give boxes in pixels of the upright image, best first."""
        return self._detect([as_bgr(image)])[0]

    def each(self, images: Iterable[ImageLike]) -> Iterator[Detections]:
        """The detections of each image in turn, filling the batches of an engine built with --batch."""
        waiting = iter(images)
        while batch := [as_bgr(image) for image in islice(waiting, self.spec.batch)]:
            yield from self._detect(batch)

    def stream(self, *sources: SourceLike, on_error: OnError | None = None) -> Generator[FrameDetections, None, None]:
        """The detections of each image or frame of files, folders, patterns, cameras, URLs and GStreamer pipelines.

        A source that fails is passed to `on_error`. Without one, the others are read first, and then it is raised.
        """
        found = [source for given in sources for source in find_sources(given)]
        return detect_in(found, self._detect, self.spec.batch, on_error)

    def _detect(self, batch: list[np.ndarray]) -> list[Detections]:
        outputs = self.backend.run_batch(resize_all(batch, self.spec), self.score)
        sizes = ((bgr.shape[1], bgr.shape[0]) for bgr in batch)
        found = [
            suppress(each, self.spec, size, self.score, self.iou) for each, size in zip(outputs, sizes, strict=True)
        ]
        return found if self._wanted is None else [each[self._wanted[each.class_ids]] for each in found]

    def close(self) -> None:
        self._free()
        self._backend = None

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _chosen(given: Iterable[str], classes: tuple[str, ...]) -> np.ndarray:
    """A mask over `classes`. Text that is not itself a class's name is a list with commas."""
    keys = list(map(class_key, classes))
    texts = [given] if isinstance(given, str) else given
    names = [name for text in texts for name in ([text] if class_key(text) in keys else text.split(","))]
    if unknown := [name for name in names if class_key(name) not in keys]:
        raise EdgedetError(f"The model has no class '{unknown[0]}'. It has: {', '.join(classes)}.")
    return np.isin(keys, list(map(class_key, names)))
