"""Training batches. Each depends only on the seed and its number, so a resumed run sees what an unbroken one would."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgedet.data.checks import trainable
from edgedet.data.dataset import Sample
from edgedet.data.images import read_image
from edgedet.errors import EdgedetError
from edgedet.spec import ModelSpec
from edgedet.train.augment import Picture, augment
from edgedet.train.recipe import Recipe

log = logging.getLogger(__name__)

IGNORE = -1
"""The class of a region, such as a crowd, where nothing counts as background."""


class Targets(NamedTuple):
    """Every box of a batch, in input pixels."""

    image_ids: Tensor
    xyxy: Tensor
    class_ids: Tensor


def read_or_warn(sample: Sample) -> np.ndarray | None:
    """An image can have a sound header and be cut off behind it. That should not end a run of hours."""
    try:
        return read_image(sample.require_image())
    except EdgedetError as error:
        _warn_once(f"{error}. Training goes on without it.")
        return None


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


class Batches(torch.utils.data.Dataset):
    def __init__(self, samples: Sequence[Sample], spec: ModelSpec, recipe: Recipe) -> None:
        self.samples, self.spec, self.recipe = samples, spec, recipe
        self._epoch, self._order = -1, np.zeros(0, np.int64)

    def __getitem__(self, key: tuple[int, float]) -> tuple[Tensor, Targets]:
        """The batch with this number, augmented as suits this much progress."""
        number, progress = key
        settings, size = self.recipe.augmentation, self.recipe.batch_size
        if progress > 1 - settings.calm_end:  # end on pictures like those the model will meet
            settings = settings.replace(mosaic=0, zoom=tuple(np.sqrt(settings.zoom)))
        rng = np.random.default_rng([self.recipe.seed, 0, number])
        pictures = []
        for position in range(number * size, (number + 1) * size):
            others = rng.integers(len(self.samples), size=3 if rng.random() < settings.mosaic else 0)
            sources = [self._load(index) for index in (self._index_at(position), *others)]
            pictures.append(augment(sources, self.spec.input_wh, settings, rng))
        targets = Targets(
            torch.from_numpy(np.repeat(np.arange(size), [len(picture.xyxy) for picture in pictures])),
            torch.from_numpy(np.concatenate([picture.xyxy for picture in pictures])).float(),
            torch.from_numpy(np.concatenate([picture.class_ids for picture in pictures])),
        )
        return torch.from_numpy(np.stack([picture.bgr for picture in pictures])), targets

    def _index_at(self, position: int) -> int:
        epoch, place = divmod(position, len(self.samples))
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = np.random.default_rng([self.recipe.seed, 1, epoch]).permutation(len(self.samples))
        return self._order[place]

    def _load(self, index: int) -> Picture:
        sample = self.samples[index]
        if (bgr := read_or_warn(sample)) is None:
            return Picture(np.zeros((8, 8, 3), np.uint8), np.zeros((0, 4)), np.zeros(0, np.int64))
        xyxy, usable = trainable(sample.xyxy, (bgr.shape[1], bgr.shape[0]))
        class_ids = sample.class_ids(self.spec.classes)
        crowd = sample.facts["crowd"]
        usable &= (class_ids >= 0) | crowd
        class_ids[crowd] = IGNORE
        return Picture(bgr, xyxy[usable], class_ids[usable])
