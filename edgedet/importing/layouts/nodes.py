"""Pieces of ONNX text that several layouts need."""

import numpy as np

BEST = "best = ReduceMax<axes = [2], keepdims = 0>(class_scores)"
_MOST, _ENOUGH_BOXES = 0.9, 50
_LARGEST_FRACTION = 2  # boxes may reach past the picture's edge


def columns(name: str, source: str, first: int, end: int, axis: int = 2) -> str:
    """`name = source[..., first:end]`, or the same along another axis."""
    return f"""
        {name}_first = Constant<value = int64[1] {{{first}}}>()
        {name}_end = Constant<value = int64[1] {{{end}}}>()
        {name}_axis = Constant<value = int64[1] {{{axis}}}>()
        {name} = Slice({source}, {name}_first, {name}_end, {name}_axis)
    """


def reshaped(name: str, source: str, *sides: int) -> str:
    """`sides` are those after the batch."""
    return f"""
        {name}_shape = Constant<value = int64[{1 + len(sides)}] {{1, {", ".join(map(str, sides))}}}>()
        {name} = Reshape({source}, {name}_shape)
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


def box_forms(source: str, seen: np.ndarray, input_wh: tuple[int, int]) -> list[tuple[str, str, str | None]]:
    """Each way in which four columns may be `xyxy`: its name, its nodes, and why the values `seen` speak against it."""
    sizes = np.abs(seen[seen != 0])
    in_fractions = len(sizes) and np.percentile(sizes, 90) < _LARGEST_FRACTION
    unit, (width, height) = ("fractions", input_wh) if in_fractions else ("pixels", (1, 1))
    scale = f"scale = Constant<value = float[1, 1, 4] {{{width}, {height}, {width}, {height}}}>()"
    swap = f"swap = Constant<value = int64[4] {{1, 0, 3, 2}}>() x_first = Gather<axis = 2>({source}, swap)"
    not_corners = "its boxes end before they start" if _share_in_order(seen) < _MOST else None
    return [
        (f"corners in {unit}", f"{scale} xyxy = Mul({source}, scale)", not_corners),
        (f"corners in {unit}, y first", f"{scale} {swap} xyxy = Mul(x_first, scale)", not_corners),
        (f"centre and size in {unit}", corners("xyxy", source, (width, height)), doubt_about_centres(seen)),
    ]


def doubt_about_centres(seen: np.ndarray) -> str | None:
    """Few boxes are wider and taller than their centre is far from the origin. Corners always look like that."""
    is_many = seen.any(axis=-1).sum() >= _ENOUGH_BOXES
    return "its boxes are corners, not centres and sizes" if is_many and _share_in_order(seen) >= _MOST else None


def _share_in_order(seen: np.ndarray) -> float:
    rows = seen[seen.any(axis=-1)]
    return float((rows[:, 2:] >= rows[:, :2]).all(axis=1).mean()) if len(rows) else 1


def score_and_class(source: str, score: int, label: int) -> str:
    """`best` and `best_class` from two columns. Some graphs pad their detections with a class of -1."""
    return f"""
        {columns("score_column", source, score, score + 1)}
        {columns("class_column", source, label, label + 1)}
        best = Flatten(score_column)
        flat_class = Flatten(class_column)
        best_class = Relu(flat_class)
    """


def with_objectness(source: str, classes: int) -> str:
    """`class_scores` and `best` from a column of objectness after the box, and then one for each class."""
    return f"""
        {columns("objectness", source, 4, 5)}
        {columns("given_object", source, 5, 5 + classes)}
        class_scores = Mul(objectness, given_object)
        {BEST}
    """
