"""A teacher's features of the plain images, moved to where augmentation put those images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgedet.train.augment import Placement

COMPONENTS = 128
"""How many are kept of each patch's features."""
STRIDE = 16


def teacher_target(
    path: Path, grid: tuple[int, int], indices: Sequence[int], placements: Sequence[Placement], size_wh: tuple[int, int]
) -> np.ndarray:
    """The teacher's features for a picture, as (component, row, column). They are zero where it shows no image."""
    cells = []
    for index, (tile, image) in zip(indices, placements, strict=True):
        count = COMPONENTS * grid[0] * grid[1]
        patches = np.fromfile(path, np.float16, count, offset=2 * count * index).reshape(*grid[::-1], COMPONENTS)
        across, down = (_shares(size_wh[axis], tile[axis::2], image[axis::2], grid[axis]) for axis in (0, 1))
        cells.append(down @ patches.astype(np.float32).transpose(2, 0, 1) @ across.T)
    return np.sum(cells, axis=0)


def _shares(side: int, tile: np.ndarray, image: np.ndarray, patches: int) -> np.ndarray:
    """Along one side, how much of each patch each cell takes."""
    cells, step = np.arange(0, side, STRIDE)[:, None] + 0.5, (image[1] - image[0]) / patches
    centres = image[0] + (np.arange(patches) + 0.5) * step
    shares = (1 - np.abs(cells - centres) / max(abs(step), STRIDE)).clip(0)
    shown = (cells >= max(tile[0], image.min())) & (cells < min(tile[1], image.max()))
    return (shown * shares / shares.sum(1, keepdims=True).clip(1e-6)).astype(np.float32)
