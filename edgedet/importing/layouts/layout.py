"""What a layout tells the importer."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

_PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32), (8, 16, 32, 64, 128), (4, 8, 16, 32, 64), (8, 16))


class Outputs(NamedTuple):
    values: list[np.ndarray]
    """What the graph gave for a few pictures. The first axis counts the pictures."""
    input_wh: tuple[int, int]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(1, *each.shape[1:]) for each in self.values]

    def cells(self, stride: int) -> np.ndarray:
        """The column, row and stride of each cell of one feature map."""
        columns, rows = np.meshgrid(*(range(-(-side // stride)) for side in self.input_wh))
        return np.stack([columns, rows, np.full_like(rows, stride)], -1).reshape(-1, 3).astype(np.float32)

    def pyramid(self, count: int) -> np.ndarray | None:
        """The cells of the usual pyramid that has this many, if there is one."""
        pyramids = (np.concatenate(list(map(self.cells, strides))) for strides in _PYRAMIDS)
        return next((cells for cells in pyramids if len(cells) == count), None)


class Reading(NamedTuple):
    """One way to turn a graph's outputs into boxes."""

    nodes: str
    """In ONNX's text form, from out0, out1 and so on. They give each box's `xyxy` in input pixels, its `best` score,
    and either its `class_scores` or its `best_class`."""
    rows: int
    classes: tuple[str, ...]
    variant: str = ""
    """What sets it apart from the layout's other readings."""
    constants: Mapping[str, np.ndarray] = {}
    doubt: str | None = None
    """Why the outputs' values speak against it. Only a file that states this reading overrules that."""


class Layout(NamedTuple):
    looks_like: str
    fits: Callable[[Outputs], bool]
    """Whether the outputs' shapes can be read this way at all."""
    class_counts: Callable[[Outputs], Collection[int] | None]
    """How many class names would make sense; None if the outputs do not tell."""
    readings: Callable[[Outputs, tuple[str, ...]], Iterable[Reading]]
    """For these class names, with the usual one first."""
    nms_iou: float
    """1 for a model that needs no NMS."""
    usually_rgb: bool = True
    """If not, the colour order must be given."""


def are_shares(values: np.ndarray) -> bool:
    """Whether all are between 0 and 1, as after a sigmoid or a softmax."""
    return bool(values.min() >= -1e-5 and values.max() <= 1 + 1e-3)
