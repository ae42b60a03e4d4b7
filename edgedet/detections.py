"""What a detector found in one image."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays. Index it as you would an array: `found[found.scores > 0.5]`."""

    xyxy: np.ndarray
    scores: np.ndarray
    class_ids: np.ndarray
    classes: tuple[str, ...]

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

    def __getitem__(self, index: Any) -> "Detections":
        rows = np.atleast_1d(np.arange(len(self))[index])
        return Detections(self.xyxy[rows], self.scores[rows], self.class_ids[rows], self.classes)
