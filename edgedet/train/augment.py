"""Random crops, mosaics and colour changes, with one resampling per source image."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edgedet import boxes
from edgedet.train.recipe import Augmentation

_GREY = (114, 114, 114)
_LEAST_VISIBLE = 0.3
_LEAST_SIDE_PX = 2
_AIMED_CROPS = 0.7
"""The share of crops that show an object for certain. The others teach the background."""


class Placement(NamedTuple):
    """Where a source lies on the canvas, as two xyxy boxes."""

    tile: np.ndarray
    image: np.ndarray
    """The whole source, of which the tile shows a part. Its left and right are swapped if it is mirrored."""


class Picture(NamedTuple):
    bgr: np.ndarray
    xyxy: np.ndarray
    class_ids: np.ndarray
    placements: tuple[Placement, ...] = ()


def augment(
    pictures: Sequence[Picture],
    size_wh: tuple[int, int],
    settings: Augmentation,
    rng: np.random.Generator,
    whole_wh: tuple[int, int] | None = None,
) -> Picture:
    """Draw one picture, or a mosaic of four, on a canvas of `size_wh`.

    With `whole_wh`, a picture is scaled to about that size, and the canvas is a crop of it.
    """
    width, height = size_wh
    usual_wh = np.array(whole_wh or size_wh)
    aim = _AIMED_CROPS if whole_wh else 0
    if len(pictures) == 1:
        return _place(pictures[0], size_wh, usual_wh, aim, settings, rng)
    x, y = (rng.uniform(0.35, 0.65, 2) * size_wh).astype(int)
    tiles = ((0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height))
    canvas = np.empty((height, width, 3), np.uint8)
    xyxy, class_ids, placements = [], [], []
    for picture, (left, top, right, bottom) in zip(pictures, tiles, strict=True):
        tile = _place(picture, (right - left, bottom - top), usual_wh * (1 if whole_wh else 0.65), aim, settings, rng)
        canvas[top:bottom, left:right] = tile.bgr
        corner = np.array([left, top, left, top])
        xyxy.append(tile.xyxy + corner)
        class_ids.append(tile.class_ids)
        placements += [Placement(each.tile + corner, each.image + corner) for each in tile.placements]
    return Picture(canvas, np.concatenate(xyxy), np.concatenate(class_ids), tuple(placements))


def blend(first: Picture, second: Picture) -> Picture:
    """Mixup: both pictures show through, and all their boxes count."""
    return Picture(
        cv2.addWeighted(first.bgr, 0.5, second.bgr, 0.5, 0),
        np.concatenate([first.xyxy, second.xyxy]),
        np.concatenate([first.class_ids, second.class_ids]),
        first.placements + second.placements,
    )


def _place(
    picture: Picture,
    tile_wh: tuple[int, int],
    usual_wh: np.ndarray,
    aim: float,
    settings: Augmentation,
    rng: np.random.Generator,
) -> Picture:
    """Zoom, shift, mirror and recolour a picture onto a tile. `aim` is the chance that it is shifted to an object."""
    zoom = np.exp(rng.uniform(*np.log(settings.zoom)))
    placed_wh = usual_wh * zoom * settings.stretch ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
    shift = rng.uniform(size=2) * (tile_wh - placed_wh)
    scale = placed_wh / picture.bgr.shape[1::-1]
    mirrored = settings.flip and rng.random() < 0.5
    if aim and len(picture.xyxy) and rng.random() < aim:
        # A class is drawn first, so that a crowd of one class does not hide a rare object.
        of_class = picture.xyxy[picture.class_ids == rng.choice(np.unique(picture.class_ids))]
        centre = rng.choice(of_class).reshape(2, 2).mean(axis=0) * scale
        centre[0] = placed_wh[0] - centre[0] if mirrored else centre[0]
        room = tile_wh - placed_wh
        shift = (rng.uniform(0.1, 0.9, 2) * tile_wh - centre).clip(np.minimum(room, 0), np.maximum(room, 0))
    if mirrored:
        scale[0], shift[0] = -scale[0], shift[0] + placed_wh[0]
    # OpenCV maps pixel centres, and boxes are measured from pixel corners.
    matrix = np.column_stack([np.diag(scale), shift + (scale - 1) / 2])
    bgr = cv2.warpAffine(picture.bgr, matrix, tile_wh, flags=cv2.INTER_LINEAR, borderValue=_GREY)
    moved = np.sort(picture.xyxy.reshape(-1, 2, 2) * scale + shift, axis=1).reshape(-1, 4)
    visible = boxes.clip(moved, tile_wh)
    kept = (boxes.areas(visible) >= _LEAST_VISIBLE * boxes.areas(moved)) & (boxes.sides(visible) >= _LEAST_SIDE_PX).all(
        1
    )
    placement = Placement(np.array([0, 0, *tile_wh]), np.concatenate([shift, shift + placed_wh * np.sign(scale)]))
    return Picture(_recolour(bgr, settings.colour, rng), visible[kept], picture.class_ids[kept], (placement,))


def _recolour(bgr: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Saturation, white balance, contrast and brightness as one matrix."""
    saturation, contrast, brightness = 1 + rng.uniform(-strength, strength, 3)
    balance = 1 + rng.uniform(-strength, strength, (3, 1)) / 4
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    return cv2.transform(
        bgr, np.column_stack([mix * contrast, np.full(3, 114 * (1 - contrast))]) * brightness * balance
    )
