"""Counting lines and zones as users give them, checked."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from numbers import Real

import cv2
import numpy as np

from edgedet.errors import EdgedetError

ShapeLike = str | Sequence[float] | Sequence[Sequence[float]] | np.ndarray
"""Pixels, as 'X1,Y1,X2,Y2', four numbers or two points. A zone has more."""
MOST_POINTS = 200

_FORMS = {"line": "X1,Y1,X2,Y2", "zone": "X1,Y1,X2,Y2,X3,Y3 and any more corners"}
_FURTHEST = 1e6


def read_shapes(kind: str, given: ShapeLike | Iterable[ShapeLike] | None) -> list[np.ndarray]:
    """The points of each line or zone, from one shape or a list of them. Raises EdgedetError for a bad one."""
    if given is None:
        return []
    shapes = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if shapes and (isinstance(shapes[0], Real) or all(map(_is_point, shapes))):
        return [_points(kind, shapes)]
    return [_points(kind, shape) for shape in shapes]


def describe(kind: str, points: np.ndarray) -> str:
    return f"{kind} {','.join(f'{value:g}' for value in points.ravel())}"


def require_in_frame(kind: str, points: np.ndarray, size_wh: tuple[int, int], source: str) -> None:
    """A shape may reach past the frame, but one that is wholly outside could never count anything."""
    corners = points.round().astype(int).tolist()
    edges = zip(corners, corners[1:] + corners[:1], strict=True)
    meets = any(cv2.clipLine((0, 0, *size_wh), start, end)[0] for start, end in edges)
    if not (meets or (kind == "zone" and cv2.pointPolygonTest(points, (0, 0), False) > 0)):
        raise EdgedetError(
            f"The {describe(kind, points)} is outside {source}, whose frames are {size_wh[0]}x{size_wh[1]}. "
            "Give pixels from the top left corner."
        )


def _is_point(value: object) -> bool:
    return isinstance(value, tuple | list | np.ndarray) and len(value) == 2 and isinstance(value[0], Real)


def _points(kind: str, shape: object) -> np.ndarray:
    try:
        numbers = np.array(shape.split(",") if isinstance(shape, str) else shape, float).ravel()
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    has_count = len(numbers) == 4 if kind == "line" else len(numbers) >= 6 and len(numbers) % 2 == 0
    if not (has_count and (np.abs(numbers) < _FURTHEST).all()):
        raise EdgedetError(f"A {kind} is {_FORMS[kind]}, in pixels, not {str(shape)[:80]!r}.")
    if len(numbers) > 2 * MOST_POINTS:
        raise EdgedetError(f"A zone may have up to {MOST_POINTS} corners, not {len(numbers) // 2}.")
    points = numbers.astype(np.float32).reshape(-1, 2)
    if fault := _fault(kind, points):
        raise EdgedetError(f"The {describe(kind, points)} {fault}")
    return points


def _fault(kind: str, points: np.ndarray) -> str:
    if (points == points[0]).all():
        return "is a single point."
    if np.abs(points).max() <= 1:
        return "looks like fractions of the frame. Give pixels."
    if kind == "line":
        return ""
    corners = [complex(x, y) for x, y in points.tolist()]
    edges = zip(corners, corners[1:] + corners[:1], strict=True)
    if any(_parts(*one, *other) and _parts(*other, *one) for one, other in combinations(edges, 2)):
        return "crosses itself. Give its corners in order, going round it."
    return "" if cv2.contourArea(points) else "has no area, as its corners lie on one line."


def _parts(start: complex, end: complex, first: complex, second: complex) -> bool:
    """Whether two points lie on opposite sides of the line from `start` to `end`."""
    turn = (end - start).conjugate()
    return ((first - start) * turn).imag * ((second - start) * turn).imag < 0
