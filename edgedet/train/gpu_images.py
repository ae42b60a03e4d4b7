"""Training images that stay in a GPU's memory. Other processes lay out each batch, and the GPU paints it."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgedet.errors import EdgedetError
from edgedet.train.augment import Source
from edgedet.train.batches import Batch, Key, Layouts, Targets
from edgedet.train.painting import Tiles, paint_batch
from edgedet.train.reading import BLANK, read_source
from edgedet.train.teacher_targets import teacher_targets

log = logging.getLogger(__name__)

_IMAGES_AT_ONCE = 64
_READING_THREADS = 8


class Plan(NamedTuple):
    """A batch without its pixels."""

    size_wh: tuple[int, int]
    targets: Targets
    tiles: Tiles


class Plans(torch.utils.data.Dataset):
    def __init__(self, layouts: Layouts, sources: Sequence[Source]) -> None:
        self._layouts, self._sources = layouts, sources

    def __getitem__(self, key: Key) -> Plan:
        size_wh, layouts = self._layouts.of_batch(key, lambda number, _: self._sources[number])
        return Plan(size_wh, Targets.of(layouts), Tiles.of(layouts))


class GpuImages:
    def __init__(self, layouts: Layouts, teacher_features: Tensor | None, device: torch.device) -> None:
        """Decode every image into the device's memory. Raises EdgedetError if they do not fit."""
        parts, sizes, sources = _read_all(layouts)
        counts = sizes.prod(axis=1)
        try:
            self._pixels = torch.empty(int(counts.sum()), 3, dtype=torch.uint8, device=device)
            self._features = None if teacher_features is None else teacher_features.to(device)
        except torch.OutOfMemoryError as error:
            raise EdgedetError(
                f"The {len(layouts.samples):,} training images do not fit in the GPU's memory. Set `gpu_images: false` "
                "in the recipe."
            ) from error
        for place, part in zip(self._pixels.split([len(part) for part in parts]), parts, strict=True):
            place.copy_(part)
        log.info("The images take %.1f GB of the GPU's memory.", self._pixels.nbytes / 1e9)
        self._shelf = torch.from_numpy(np.column_stack([counts.cumsum() - counts, sizes])).to(device)
        self.plans = Plans(layouts, sources)

    def paint(self, plan: Plan) -> Batch:
        tiles = Tiles(*(field.to(self._pixels.device, non_blocking=True) for field in plan.tiles))
        images = paint_batch(self._pixels, self._shelf, tiles, plan.size_wh)
        taught = None if self._features is None else teacher_targets(self._features, plan.tiles, plan.size_wh)
        return Batch(images, plan.targets, taught)


def _read_all(layouts: Layouts) -> tuple[Sequence[Tensor], np.ndarray, list[Source]]:
    """All pixels in a few parts, each image's width and height, and the sources without their pixels."""
    samples, spec = layouts.samples, layouts.spec

    def read(first: int) -> tuple[Tensor, list[tuple[int, ...]], list[Source]]:
        numbers = range(len(samples))[first : first + _IMAGES_AT_ONCE]
        sources = [read_source(samples, number, spec.classes, spec.input_wh) for number in numbers]
        pixels = torch.from_numpy(np.concatenate([each.bgr.reshape(-1, 3) for each in sources]))
        return pixels, [each.bgr.shape[1::-1] for each in sources], [each._replace(bgr=BLANK) for each in sources]

    with ThreadPoolExecutor(_READING_THREADS) as threads:
        pixels, sizes, sources = zip(*threads.map(read, range(0, len(samples), _IMAGES_AT_ONCE)), strict=True)
    return pixels, np.concatenate(sizes), [source for some in sources for source in some]
