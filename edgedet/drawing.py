"""Boxes and labels drawn on a picture, so that the labels hide no small object."""

import colorsys
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from edgedet.lettering import tag

Colour = tuple[int, ...]

_GOLDEN_RATIO = 0.618034
_LONGEST_LABEL = 40
_SMALLEST_TEXT_PX = 10
_WIDEST_TAG = 2.5  # times the width of its box
_MOST_HIDDEN = 0.2  # of any box's area
_MOST_TAGS = 100


class Canvas:
    """Draws on a BGR picture in place."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, (self.height, self.width) = pixels, pixels.shape[:2]
        self.text_size = max(11, round(max(self.width, self.height) / 45))
        """The height in pixels of the largest text."""

    def outline(self, points: np.ndarray, colour: Colour, thickness: int) -> None:
        """Join the points, and the last to the first."""
        cv2.polylines(self.pixels, [points.astype(np.int32)], True, colour, thickness)

    def paste(self, sprite: np.ndarray, x: int, y: int) -> None:
        left, top, right, bottom = self.place(sprite, x, y)
        self.pixels[top:bottom, left:right] = sprite[: bottom - top, : right - left]

    def place(self, sprite: np.ndarray, x: int, y: int) -> tuple[int, int, int, int]:
        """The box nearest to (x, y) that holds `sprite` inside the picture."""
        height, width = min(len(sprite), self.height), min(sprite.shape[1], self.width)
        left, top = max(0, min(x, self.width - width)), max(0, min(y, self.height - height))
        return left, top, left + width, top + height


def draw_boxes(
    bgr: np.ndarray,
    xyxy: np.ndarray,
    class_ids: np.ndarray,
    labels: Sequence[str],
    scores: np.ndarray | None = None,
    track_ids: np.ndarray | None = None,
) -> np.ndarray:
    """A copy of a BGR picture, with `draw_boxes_on` done to it."""
    canvas = Canvas(np.array(bgr, order="C"))
    draw_boxes_on(canvas, xyxy, class_ids, labels, scores, track_ids)
    return canvas.pixels


def draw_boxes_on(
    canvas: Canvas,
    xyxy: np.ndarray,
    class_ids: np.ndarray,
    labels: Sequence[str],
    scores: np.ndarray | None = None,
    track_ids: np.ndarray | None = None,
) -> None:
    """Draw boxes in one colour for each class. Give the most important box first.

    A label shrinks with its box, and is shortened or left out where it would hide an object or another label.
    A key in a free corner names the classes that got no label at all.
    """
    corners, colours = np.round(xyxy).astype(int), [class_colour(each) for each in np.asarray(class_ids).tolist()]
    rows, largest = corners.tolist(), canvas.text_size
    for (left, top, right, bottom), colour in zip(rows[::-1], colours[::-1], strict=True):
        thickness = max(1, min(largest // 8 + 1, min(right - left, bottom - top) // 16))
        canvas.outline(np.array([(left, top), (right, top), (right, bottom), (left, bottom)]), colour, thickness)
    space, named = _Space(canvas, corners), set[str]()
    for row, (left, top, right, bottom) in enumerate(rows[:_MOST_TAGS]):
        name, number = _shortened(labels[row]), "" if track_ids is None else f"#{track_ids[row]} "
        texts = [f"{number}{name}" if scores is None or number else f"{name} {scores[row]:.2f}", number.strip() or name]
        size = max(_SMALLEST_TEXT_PX, min(largest, (right - left) // 8 * 2, (bottom - top) // 6 * 2))
        for text in dict.fromkeys(texts):
            sprite = tag(text, colours[row], size)
            places = [(left, top - len(sprite)), (left, top), (left, bottom)]
            if sprite.shape[1] <= _WIDEST_TAG * (right - left) and space.put(sprite, places):
                named.update([labels[row]] if name in text else [])
                break
    if unnamed := {label: colour for label, colour in zip(labels, colours, strict=True) if label not in named}:
        key = _key([tag(_shortened(label), unnamed[label], max(11, largest * 2 // 3)) for label in sorted(unnamed)])
        space.put(key, [(x, y) for y in (0, canvas.height) for x in (0, canvas.width)])


def class_colour(class_id: int) -> Colour:
    """Blue, green and red."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, 0.65, 1))[::-1]


class _Space:
    """The room on a picture that is left for labels."""

    def __init__(self, canvas: Canvas, corners: np.ndarray) -> None:
        self._canvas, self._taken = canvas, corners
        self._may_hide = _MOST_HIDDEN * (corners[:, 2:] - corners[:, :2]).clip(min=0).prod(axis=1)

    def put(self, sprite: np.ndarray, places: Iterable[tuple[int, int]]) -> bool:
        """Paste `sprite` at the first place where it hides little, and say whether there was one."""
        for x, y in places:
            area = np.array(self._canvas.place(sprite, x, y))
            sides = np.maximum(np.minimum(self._taken[:, 2:], area[2:]) - np.maximum(self._taken[:, :2], area[:2]), 0)
            if (sides[:, 0] * sides[:, 1] <= self._may_hide).all():
                self._canvas.paste(sprite, x, y)
                self._taken, self._may_hide = np.vstack([self._taken, area]), np.append(self._may_hide, 0)
                return True
        return False


def _shortened(label: str) -> str:
    return " ".join(label.split())[:_LONGEST_LABEL]


def _key(tags: list[np.ndarray]) -> np.ndarray:
    width = max(each.shape[1] for each in tags)
    return np.vstack([cv2.copyMakeBorder(each, 0, 0, 0, width - each.shape[1], cv2.BORDER_REPLICATE) for each in tags])
