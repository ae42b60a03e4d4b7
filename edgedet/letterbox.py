"""Where a picture lies in a model's input, and which of the grey padding around it can be skipped."""

from collections.abc import Iterable

import numpy as np

PADDING_GREY = 114
_USUAL_SHAPES_WH = ((16, 9), (3, 2), (4, 3), (3, 4), (2, 3))
_SIDE_STEP = 32

Size = tuple[int, int]


def placement(rule: str, input_wh: Size, image_wh: Size) -> tuple[int, int, int, int]:
    """The left, top, width and height of an image inside the input."""
    if not rule.startswith("letterbox"):
        return 0, 0, *input_wh
    scale = min(input_wh[0] / image_wh[0], input_wh[1] / image_wh[1])
    width, height = (max(1, round(side * scale)) for side in image_wh)
    return *_corner(rule, input_wh, (width, height)), width, height


def usual_crops(rule: str, input_wh: Size) -> list[Size]:
    """The parts of the input that pictures of the usual shapes fill, smallest first."""
    filled = np.array([placement(rule, input_wh, shape_wh)[2:] for shape_wh in _USUAL_SHAPES_WH])
    sizes = np.minimum(-(-filled // _SIDE_STEP) * _SIDE_STEP, input_wh)
    return sorted({(width, height) for width, height in sizes.tolist()} - {input_wh}, key=lambda wh: (np.prod(wh), wh))


def without_padding(pixels: np.ndarray, rule: str, sizes: Iterable[Size]) -> tuple[np.ndarray, Size]:
    """Crop a batch to the first of `sizes` that has only padding around it. Gives the crop, and its left and top."""
    for width, height in sizes:
        left, top = _corner(rule, (pixels.shape[2], pixels.shape[1]), (width, height))
        bars = pixels[:, :top], pixels[:, top + height :], pixels[:, :, :left], pixels[:, :, left + width :]
        if all((bar == PADDING_GREY).all() for bar in bars):
            return np.ascontiguousarray(pixels[:, top : top + height, left : left + width]), (left, top)
    return pixels, (0, 0)


def _corner(rule: str, input_wh: Size, size_wh: Size) -> Size:
    return (0, 0) if rule == "letterbox-corner" else ((input_wh[0] - size_wh[0]) // 2, (input_wh[1] - size_wh[1]) // 2)
