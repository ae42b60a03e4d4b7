"""Random crops, mosaics and colour changes. This lays a picture out; its pixels are painted elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgedet import boxes
from edgedet.train.recipe import Augmentation

GREY = 114
_LEAST_VISIBLE = 0.3
_LEAST_SIDE_PX = 2
_AIMED_CROPS = 0.7
"""The share of crops that show an object for certain. The others teach the background."""


class Source(NamedTuple):
    """A training image. Its boxes are fractions of its sides."""

    number: int
    bgr: np.ndarray
    xyxy: np.ndarray
    class_ids: np.ndarray


class Tile(NamedTuple):
    """A part of the canvas, and how it shows one source."""

    source: Source
    area: np.ndarray
    image: np.ndarray
    """Where the whole source lies on the canvas, as xyxy. Its left and right are swapped if it is mirrored."""
    colour: np.ndarray
    """A 3x4 matrix that takes blue, green, red and 1."""


class Layout(NamedTuple):
    xyxy: np.ndarray
    class_ids: np.ndarray
    layers: tuple[tuple[Tile, ...], ...]
    """The picture is the mean of these. Each covers the canvas with one tile, or with four in reading order."""


def augment(
    sources: Sequence[Source],
    size_wh: tuple[int, int],
    settings: Augmentation,
    rng: np.random.Generator,
    whole_wh: tuple[int, int] | None = None,
) -> Layout:
    """Lay one source, or a mosaic of four, on a canvas of `size_wh`.

    With `whole_wh`, a source is scaled to about that size, and the canvas is a crop of it.
    """
    width, height = size_wh
    usual_wh = np.array(whole_wh or size_wh)
    aim = _AIMED_CROPS if whole_wh else 0
    if len(sources) == 1:
        return _place(sources[0], np.array([0, 0, width, height]), usual_wh, aim, settings, rng)
    x, y = (rng.uniform(0.35, 0.65, 2) * size_wh).astype(int)
    areas = np.array([(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)])
    quarters = blend(
        *(
            _place(source, area, usual_wh * (1 if whole_wh else 0.65), aim, settings, rng)
            for source, area in zip(sources, areas, strict=True)
        )
    )
    return quarters._replace(layers=(sum(quarters.layers, ()),))


def blend(*layouts: Layout) -> Layout:
    """Mixup: the pictures show through each other, and all their boxes count."""
    xyxy, class_ids, layers = zip(*layouts, strict=True)
    return Layout(np.concatenate(xyxy), np.concatenate(class_ids), sum(layers, ()))


def _place(
    source: Source, area: np.ndarray, usual_wh: np.ndarray, aim: float, settings: Augmentation, rng: np.random.Generator
) -> Layout:
    """Zoom, shift, mirror and recolour a source onto an area. `aim` is the chance that it is shifted to an object."""
    corner, tile_wh = area[:2], area[2:] - area[:2]
    zoom = np.exp(rng.uniform(*np.log(settings.zoom)))
    placed_wh = usual_wh * zoom * settings.stretch ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
    room = tile_wh - placed_wh
    shift = rng.uniform(size=2) * room
    mirrored = settings.flip and rng.random() < 0.5
    if aim and len(source.xyxy) and rng.random() < aim:
        # A class is drawn first, so that a crowd of one class does not hide a rare object.
        of_class = source.xyxy[source.class_ids == rng.choice(np.unique(source.class_ids))]
        centre = rng.choice(of_class).reshape(2, 2).mean(axis=0) * placed_wh
        centre[0] = placed_wh[0] - centre[0] if mirrored else centre[0]
        shift = (rng.uniform(0.1, 0.9, 2) * tile_wh - centre).clip(np.minimum(room, 0), np.maximum(room, 0))
    if mirrored:
        placed_wh[0], shift[0] = -placed_wh[0], shift[0] + placed_wh[0]
    moved = np.sort(source.xyxy.reshape(-1, 2, 2) * placed_wh + shift, axis=1).reshape(-1, 4)
    visible = boxes.clip(moved, tuple(tile_wh))
    large_enough = (boxes.sides(visible) >= _LEAST_SIDE_PX).all(1)
    kept = large_enough & (boxes.areas(visible) >= _LEAST_VISIBLE * boxes.areas(moved))
    image = np.concatenate([corner + shift, corner + shift + placed_wh])
    tile = Tile(source, area, image, _colour(settings.colour, rng))
    return Layout(visible[kept] + area[[0, 1, 0, 1]], source.class_ids[kept], ((tile,),))


def _colour(strength: float, rng: np.random.Generator) -> np.ndarray:
    """Saturation, white balance, contrast and brightness as one matrix."""
    saturation, contrast, brightness = 1 + rng.uniform(-strength, strength, 3)
    balance = 1 + rng.uniform(-strength, strength, (3, 1)) / 4
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    return np.column_stack([mix * contrast, np.full(3, GREY * (1 - contrast))]) * brightness * balance
