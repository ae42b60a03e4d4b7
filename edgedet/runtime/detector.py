"""The one way to run any model on an image."""

import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from edgedet.data.images import ImageLike, as_bgr
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.runtime.backend import Backend
from edgedet.runtime.frame import DEFAULT_SCORE, resize_all, suppress
from edgedet.runtime.loading import open_backend


class Detector:
    """Finds objects in images.

    `model` is an engine, an ONNX file, a checkpoint or the name of shipped weights. Boxes scored below `score` are
    dropped. `iou` is the overlap at which NMS merges boxes of one class; it defaults to the model's own.
    `device` and `backend` default to the best present for that form of model. One Detector may be called from any
    number of threads.
    """

    def __init__(
        self,
        model: str | Path | Backend,
        *,
        score: float = DEFAULT_SCORE,
        iou: float | None = None,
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

    def _detect(self, batch: list[np.ndarray]) -> list[Detections]:
        outputs = self.backend.run_batch(resize_all(batch, self.spec))
        sizes = ((bgr.shape[1], bgr.shape[0]) for bgr in batch)
        return [
            suppress(each, self.spec, size, self.score, self.iou) for each, size in zip(outputs, sizes, strict=True)
        ]

    def close(self) -> None:
        self._free()
        self._backend = None

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
