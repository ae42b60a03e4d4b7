"""The one way to run any model on an image."""

import logging
from pathlib import Path

from edgedet.data.images import ImageLike, as_bgr
from edgedet.detections import Detections
from edgedet.errors import EdgedetError
from edgedet.runtime.backend import Backend
from edgedet.runtime.frame import DEFAULT_SCORE, resize, suppress
from edgedet.runtime.loading import open_backend

log = logging.getLogger(__name__)


class Detector:
    """Finds objects in images.

    `model` is an engine, an ONNX file, a checkpoint or the name of shipped weights. Boxes scored below `score` are
    dropped. `iou` is the overlap at which NMS merges boxes of one class; it defaults to the model's own.
    """

    def __init__(
        self,
        model: str | Path | Backend,
        *,
        score: float = DEFAULT_SCORE,
        iou: float | None = None,
        device: str | None = None,
    ) -> None:
        for name, value in (("score", score), ("iou", iou)):
            if value is not None and not 0 <= value <= 1:
                raise EdgedetError(f"{name} must be between 0 and 1, not {value}.")
        self._backend: Backend | None = model if isinstance(model, Backend) else open_backend(model, device)
        self.spec = self._backend.spec
        self.score, self.iou = score, self.spec.nms_iou if iou is None else iou
        if not self.spec.trained and not isinstance(model, Backend):
            log.warning("%s is untrained: it is for measuring speed, and its boxes mean nothing.", model)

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
        bgr = as_bgr(image)
        candidates = self.backend.run(resize(bgr, self.spec))
        return suppress(candidates, self.spec, (bgr.shape[1], bgr.shape[0]), self.score, self.iou)

    def close(self) -> None:
        if self._backend:
            self._backend.close()
        self._backend = None

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
