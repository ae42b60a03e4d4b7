"""The pixels of laid-out pictures, with one resampling of each source: by OpenCV, or a whole batch by PyTorch."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from edgedet.train.augment import GREY, Layout, Tile

_MOSAIC = 4


class Tiles(NamedTuple):
    """The tiles of a batch, each field as (picture, layer, tile, ...). An unused tile has an empty area."""

    numbers: Tensor
    areas: Tensor
    images: Tensor
    colours: Tensor

    @classmethod
    def of(cls, layouts: Sequence[Layout]) -> "Tiles":
        """Where only some pictures have two layers, each of the others gets its own one twice."""
        depth = max(len(layout.layers) for layout in layouts)
        fields = [np.zeros((len(layouts), depth, _MOSAIC, *shape)) for shape in ((), (4,), (4,), (3, 4))]
        for picture, layer in np.ndindex(len(layouts), depth):
            layers = layouts[picture].layers
            for place, (source, *rest) in enumerate(layers[layer % len(layers)]):
                for field, value in zip(fields, (source.number, *rest), strict=True):
                    field[picture, layer, place] = value
        numbers, *others = map(torch.from_numpy, fields)
        return cls(numbers.long(), *(each.float() for each in others))


def paint(layout: Layout) -> np.ndarray:
    first, *others = map(_paint_layer, layout.layers)
    return cv2.addWeighted(first, 0.5, others[0], 0.5, 0) if others else first


def _paint_layer(tiles: Sequence[Tile]) -> np.ndarray:
    width, height = tiles[-1].area[2:]
    canvas = np.empty((height, width, 3), np.uint8)
    for source, (left, top, right, bottom), image, colour in tiles:
        scale = (image[2:] - image[:2]) / source.bgr.shape[1::-1]
        # OpenCV maps pixel centres, and boxes are measured from pixel corners.
        matrix = np.column_stack([np.diag(scale), image[:2] - (left, top) + (scale - 1) / 2])
        moved = cv2.warpAffine(source.bgr, matrix, (right - left, bottom - top), borderValue=(GREY,) * 3)
        canvas[top:bottom, left:right] = cv2.transform(moved, colour)
    return canvas


def paint_batch(pixels: Tensor, shelf: Tensor, tiles: Tiles, size_wh: tuple[int, int]) -> Tensor:
    """What `paint` gives for each picture.

    `pixels` holds all sources end to end, as (pixel, channel). `shelf` gives the first pixel, width and height of each.
    """
    numbers, areas, images, colours = (field.flatten(0, 1) for field in tiles)
    start, width, height = shelf[numbers].unbind(-1)
    columns, across = _neighbours(size_wh[0], images[..., 0::2], width)
    rows, down = _neighbours(size_wh[1], images[..., 1::2], height)
    row_starts = start[..., None] + rows * width[..., None]
    is_right, is_low = (torch.arange(size_wh[axis], device=pixels.device) >= areas[:, :1, 2 + axis] for axis in (0, 1))
    resample = _resample if pixels.is_cpu else _compiled_resample()
    layers = resample(pixels, columns, across, row_starts, down, colours, is_right, is_low)
    return layers if len(layers) == len(tiles.numbers) else (layers[0::2].short() + layers[1::2]).div(2).round().byte()


def _neighbours(side: int, images: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Along one side, the two source pixels nearest to each pixel, and their weights: (2, layer, tile, pixel)."""
    (start, end), lengths = images[..., None].unbind(-2), lengths[..., None]
    places = (torch.arange(side, device=images.device) + 0.5 - start) / (end - start) * lengths - 0.5
    nearest = torch.stack([places.floor(), places.floor() + 1])
    inside = (nearest >= 0) & (nearest < lengths)
    return nearest.where(inside, 0).long(), (1 - (places - nearest).abs()).where(inside, 0)


@cache
def _compiled_resample() -> Callable[..., Tensor]:
    """Fused, it takes a small part of the time and memory that its separate steps would."""
    return torch.compile(_resample, dynamic=False)


def _resample(
    pixels: Tensor,
    columns: Tensor,
    across: Tensor,
    row_starts: Tensor,
    down: Tensor,
    colours: Tensor,
    is_right: Tensor,
    is_low: Tensor,
) -> Tensor:
    def own(values: Tensor) -> Tensor:
        """From (layer, tile, row, column, channel), the value of the tile that each pixel is in."""
        upper, lower = (values[:, tile + 1].where(is_right[:, None, :, None], values[:, tile]) for tile in (0, 2))
        return lower.where(is_low[:, :, None, None], upper)

    channels = torch.arange(3, device=pixels.device)
    shares = (
        (pixels[own(row_start[..., None, None] + column[..., None, :, None]), channels].float() - GREY)
        * own(row_weight[..., None, None] * column_weight[..., None, :, None])
        for row_start, row_weight in zip(row_starts, down, strict=True)
        for column, column_weight in zip(columns, across, strict=True)
    )
    bgr, colours = reduce(torch.add, shares) + GREY, colours[:, :, None, None]
    mixed = own(colours[..., 3]) + sum(own(colours[..., each]) * bgr[..., each, None] for each in range(3))
    return mixed.clamp(0, 255).round().byte()
