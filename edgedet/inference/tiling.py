"""Finds small objects in a large picture by running the network on overlapping tiles of it."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import cv2
import numpy as np

from edgedet import boxes
from edgedet.backends.base import Candidates
from edgedet.inference.pipeline import ImageSize, Pipeline
from edgedet.letterbox import placement

_OVERLAP = 0.2
_LEAST_EXCESS = 1.25  # a picture that is no more than this many times the input's size is not cut
_EDGE_PX, _EDGE_SHARE = 2, 0.05  # a box this near to a seam is taken to be cut by it
_LEAST_COARSE_SHARE = _OVERLAP / 3  # of the input's shorter side. A smaller box is whole in some finer tile.
_TILE_IOU = 0.7  # only thins out a tile's boxes. The real NMS comes after the join.


class _Tile(NamedTuple):
    bgr: np.ndarray
    xyxy: np.ndarray
    """Its place in the picture."""
    seams: np.ndarray
    """Which of its left, top, right and bottom edges lie inside the picture."""
    is_coarse: bool


class TiledPipeline(Pipeline):
    """Tiles of the input's size cover the picture at full scale, then at half scale, and so on up to the whole picture.

    A box that a seam cuts is dropped. A small object is whole in the next tile, and a larger one at a coarser scale.
    """

    def fit_wh(self, image_wh: ImageSize) -> ImageSize:
        return image_wh

    def candidates(
        self, images: Sequence[np.ndarray], sizes: Sequence[ImageSize], score: float, laps: list[float] | None = None
    ) -> list[Candidates]:
        began = time.perf_counter()
        found = [self._joined(bgr, size, score) for bgr, size in zip(images, sizes, strict=True)]
        if laps is not None:  # cutting and running take turns, so all of it counts as the network's
            laps += began, time.perf_counter()
        return found

    def _joined(self, bgr: np.ndarray, image_wh: ImageSize, score: float) -> Candidates:
        """All tiles' boxes, placed as if they came from the whole picture, so that the usual NMS finishes the join."""
        if not _needs_cutting(image_wh, self.input_wh):
            return super().candidates([bgr], [image_wh], score)[0]
        tiles, parts = _tiles(bgr, image_wh, self.input_wh), []
        while batch := list(islice(tiles, self.spec.batch)):
            sizes = [(tile.bgr.shape[1], tile.bgr.shape[0]) for tile in batch]
            outputs = super().candidates([tile.bgr for tile in batch], sizes, score)
            parts += [self._uncut(*each, score) for each in zip(batch, sizes, outputs, strict=True)]
        xyxy, scores, class_ids = map(np.concatenate, zip(*parts, strict=True))
        left, top, *placed_wh = placement(self.spec.resize, self.input_wh, image_wh)
        xyxy, order = (
            xyxy * np.tile(np.divide(placed_wh, image_wh), 2) + (left, top) * 2,
            (-scores).argsort(kind="stable"),
        )
        return Candidates(xyxy[order].astype(np.float32), scores[order], class_ids[order])

    def _uncut(self, tile: _Tile, tile_wh: ImageSize, output: Candidates, score: float) -> Candidates:
        """The boxes that are whole in one tile, in the picture's pixels."""
        found = self.suppress(output, tile_wh, score, max(_TILE_IOU, self.spec.nms_iou))
        sides = boxes.sides(found.xyxy)
        to_edges = np.hstack([found.xyxy[:, :2], tile_wh - found.xyxy[:, 2:]])
        kept = ~(tile.seams & (to_edges < _EDGE_PX + _EDGE_SHARE * np.tile(sides, 2))).any(1)
        if tile.is_coarse:
            least_px = _LEAST_COARSE_SHARE * min(self.input_wh)
            kept &= (sides * np.minimum(1, np.divide(self.input_wh, tile_wh))).max(1, initial=0) >= least_px
        xyxy = found.xyxy[kept] * np.tile(boxes.sides(tile.xyxy) / tile_wh, 2) + np.tile(tile.xyxy[:2], 2)
        return Candidates(xyxy, found.scores[kept], found.class_ids[kept])


def _needs_cutting(size_wh: Sequence[int], input_wh: ImageSize) -> bool:
    return any(side > _LEAST_EXCESS * most for side, most in zip(size_wh, input_wh, strict=True))


def _tiles(bgr: np.ndarray, image_wh: ImageSize, input_wh: ImageSize) -> Iterator[_Tile]:
    is_coarse = False
    while _needs_cutting(level_wh := bgr.shape[1::-1], input_wh):
        for (left, right), (top, bottom) in product(*map(_spans, level_wh, input_wh)):
            place = np.array([left, top, right, bottom])
            seams = place != (0, 0, *level_wh)
            yield _Tile(
                bgr[top:bottom, left:right], place * np.tile(np.divide(image_wh, level_wh), 2), seams, is_coarse
            )
        bgr, is_coarse = cv2.resize(bgr, (max(1, level_wh[0] // 2), max(1, level_wh[1] // 2))), True
    yield _Tile(bgr, np.array([0, 0, *image_wh]), np.zeros(4, bool), is_coarse)


def _spans(length: int, tile: int) -> list[tuple[int, int]]:
    """Evenly spaced tiles along one side."""
    if length <= _LEAST_EXCESS * tile:
        return [(0, length)]
    count = math.ceil((length - tile) / (tile * (1 - _OVERLAP))) + 1
    return [(start, start + tile) for start in np.linspace(0, length - tile, count).round().astype(int).tolist()]
