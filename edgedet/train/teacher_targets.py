"""A teacher's features of the plain images, moved to where augmentation put those images."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgedet.train.painting import Tiles

COMPONENTS = 128
"""How many are kept of each patch's features."""
STRIDE = 16


def open_features(path: Path, grid: tuple[int, int]) -> Tensor:
    """The features as (image, row, column, component). They stay on disk until they are used."""
    return torch.from_numpy(np.memmap(path, np.float16, "c")).view(-1, *grid[::-1], COMPONENTS)


def teacher_targets(features: Tensor, tiles: Tiles, size_wh: tuple[int, int]) -> Tensor:
    """The features for a batch, as (picture, component, row, column). They are zero where it shows no image."""
    used = torch.nonzero(tiles.areas[..., 2], as_tuple=True)
    pictures, numbers, areas, images = (
        each.to(features.device, non_blocking=True) for each in (used[0], *(field[used] for field in tiles[:3]))
    )
    across, down = (
        _shares(size_wh[axis], areas[:, axis::2], images[:, axis::2], features.shape[2 - axis]) for axis in (0, 1)
    )
    cells = torch.einsum("tyr,trcf,txc->tyxf", down, features[numbers].float(), across)
    return cells.new_zeros(len(tiles.numbers), *cells.shape[1:]).index_add_(0, pictures, cells).permute(0, 3, 1, 2)


def _shares(side: int, areas: Tensor, images: Tensor, patches: int) -> Tensor:
    """For each tile, along one side, how much of each patch each cell takes."""
    (first, last), (start, end) = areas.T[..., None, None], images.T[..., None, None]
    cells, step = torch.arange(0, side, STRIDE, device=areas.device)[:, None] + 0.5, (end - start) / patches
    centres = start + (torch.arange(patches, device=areas.device) + 0.5) * step
    shares = (1 - (cells - centres).abs() / step.abs().clamp(min=STRIDE)).clamp(min=0)
    shown = (cells >= first.maximum(start.minimum(end))) & (cells < last.minimum(start.maximum(end)))
    return shown * shares / shares.sum(2, keepdim=True).clamp(min=1e-6)
