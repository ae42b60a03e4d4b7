"""What a detector found in one image."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from edgedet.arguments import as_list
from edgedet.class_names import class_mask
from edgedet.errors import EdgedetError

DetectionsT = TypeVar("DetectionsT", bound="Detections")


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays. Index it as you would an array: `found[found.scores > 0.5]`."""

    xyxy: np.ndarray
    scores: np.ndarray
    class_ids: np.ndarray
    classes: tuple[str, ...]

    per_box: ClassVar[tuple[str, ...]] = ("xyxy", "scores", "class_ids")
    """The fields that indexing filters, unless they are None. It keeps all others as they are."""

    def __post_init__(self) -> None:
        count = len(self.scores)
        if self.xyxy.shape != (count, 4) or self.class_ids.shape != (count,):
            raise ValueError(
                f"{count} scores need xyxy of shape ({count}, 4) and class_ids of shape ({count},), "
                f"not {self.xyxy.shape} and {self.class_ids.shape}."
            )

    @classmethod
    def empty(cls, classes: tuple[str, ...]) -> "Detections":
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int32), classes)

    @property
    def labels(self) -> list[str]:
        return [self.classes[class_id] for class_id in self.class_ids]

    @property
    def xywh(self) -> np.ndarray:
        """Each box's left, top, width and height."""
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])

    def only(self: DetectionsT, *classes: Any) -> DetectionsT:
        """Keep the boxes of these classes, given by name or id."""
        return self[class_mask([name for each in classes for name in as_list(each)], self.classes)[self.class_ids]]

    def crops(self, image: Any) -> list[np.ndarray]:
        """Cut each box out of the image, which is a path, a PIL image or an array."""
        from edgedet.data.images import as_bgr

        pixels = image if isinstance(image, np.ndarray) else as_bgr(image)
        corners = np.hstack([np.floor(self.xyxy[:, :2]), np.ceil(self.xyxy[:, 2:])]).clip(0).astype(int)
        return [pixels[top:bottom, left:right].copy() for left, top, right, bottom in corners]

    def draw(self, image: Any) -> np.ndarray:
        """Give a BGR copy of the image with the boxes and their labels drawn on it."""
        from edgedet.data.images import as_bgr
        from edgedet.drawing import draw_boxes

        return draw_boxes(as_bgr(image), self.xyxy, self.class_ids, self.labels, self.scores)

    def to_dict(self) -> dict[str, list[Any]]:
        """Plain lists, ready for JSON."""
        return {
            "xyxy": self.xyxy.astype(float).round(2).tolist(),
            "scores": self.scores.astype(float).round(5).tolist(),
            "class_ids": self.class_ids.tolist(),
            "labels": self.labels,
        }

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self: DetectionsT, index: Any) -> DetectionsT:
        if isinstance(index, str):
            raise EdgedetError(f"Detections are indexed as an array is. For one class, use .only({index!r}).")
        rows = np.atleast_1d(np.arange(len(self))[index])
        columns = {name: getattr(self, name) for name in self.per_box}
        return replace(self, **{name: column[rows] for name, column in columns.items() if column is not None})
