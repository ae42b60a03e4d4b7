"""What a layout tells the importer."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

_PYRAMIDS = ((8, 16, 32), (4, 8, 16, 32), (8, 16, 32, 64), (16, 32))


class Outputs(NamedTuple):
    shapes: list[tuple[int, ...]]
    input_wh: tuple[int, int]
    operators: Collection[str]

    @property
    def cell_counts(self) -> list[int]:
        """How many cells each of YOLO's usual pyramids has at this input size."""
        width, height = self.input_wh
        return [sum(-(-width // stride) * -(-height // stride) for stride in strides) for strides in _PYRAMIDS]


class Reading(NamedTuple):
    nodes: str
    """In ONNX's text form, from out0, out1 and so on. They give each box's `xyxy` in input pixels, its `best` score,
    and either its `class_scores` or its `best_class`."""
    rows: int


@dataclass(frozen=True)
class Layout:
    looks_like: str
    fits: Callable[[Outputs], bool]
    """Whether the outputs can be read this way at all."""
    is_sure: Callable[[Outputs], bool]
    """Whether no other detector that we know of looks the same."""
    class_counts: Callable[[Outputs], Collection[int] | None]
    """How many class names would make sense; None if the outputs do not tell."""
    read: Callable[[Outputs, int], Reading]
    nms_iou: float
    """1 for a model that needs no NMS."""


def columns(name: str, source: str, first: int, end: int, axis: int = 2) -> str:
    """`name = source[..., first:end]`, or the same along another axis."""
    return f"""
        {name}_first = Constant<value = int64[1] {{{first}}}>()
        {name}_end = Constant<value = int64[1] {{{end}}}>()
        {name}_axis = Constant<value = int64[1] {{{axis}}}>()
        {name} = Slice({source}, {name}_first, {name}_end, {name}_axis)
    """


def corners(name: str, source: str, unit_wh: tuple[int, int] = (1, 1), axis: int = 2) -> str:
    """From the centre and size in the first four columns."""
    (width, height), shape = unit_wh, "1, 1, 2" if axis == 2 else "1, 2, 1"
    return f"""
        {columns("centre", source, 0, 2, axis)}
        {columns("size", source, 2, 4, axis)}
        unit = Constant<value = float[{shape}] {{{width}, {height}}}>()
        half_unit = Constant<value = float[{shape}] {{{width / 2}, {height / 2}}}>()
        middle = Mul(centre, unit)
        half = Mul(size, half_unit)
        top_left = Sub(middle, half)
        bottom_right = Add(middle, half)
        {name} = Concat<axis = {axis}>(top_left, bottom_right)
    """
