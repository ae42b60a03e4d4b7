"""Training batches. Each depends only on the seed and its number, so a resumed run sees what an unbroken one would."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgedet.data.checks import trainable
from edgedet.data.dataset import Sample
from edgedet.data.images import read_image
from edgedet.errors import EdgedetError
from edgedet.spec import ModelSpec
from edgedet.train.augment import Picture, augment, blend
from edgedet.train.lessons import lesson
from edgedet.train.recipe import Augmentation, Recipe

log = logging.getLogger(__name__)

IGNORE = -1
"""The class of a region, such as a crowd, where nothing counts as background."""
_BLANK = np.zeros((8, 8, 3), np.uint8)


class Targets(NamedTuple):
    """Every box of a batch, in input pixels."""

    image_ids: Tensor
    xyxy: Tensor
    class_ids: Tensor


class Batch(NamedTuple):
    images: Tensor
    targets: Targets
    lessons: Tensor | None = None


def read_or_warn(sample: Sample) -> np.ndarray | None:
    """An image can have a sound header and be cut off behind it. That should not end a run of hours."""
    try:
        return read_image(sample.require_image())
    except EdgedetError as error:
        _warn_once(f"{error}. Training goes on without it.")
        return None


def read_or_blank(sample: Sample) -> np.ndarray:
    return _BLANK if (bgr := read_or_warn(sample)) is None else bgr


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


class Batches(torch.utils.data.Dataset):
    def __init__(
        self, samples: Sequence[Sample], spec: ModelSpec, recipe: Recipe, teacher_features: Path | None = None
    ) -> None:
        self.samples, self.spec, self.recipe, self.teacher_features = samples, spec, recipe, teacher_features
        self._epoch, self._order = -1, np.zeros(0, np.int64)

    def __getitem__(self, key: tuple[int, float]) -> Batch:
        """The batch with this number, augmented as suits this much progress."""
        number, progress = key
        settings, size = self.recipe.augmentation, self.recipe.batch_size
        if progress > 1 - settings.calm_end:  # end on pictures like those the model will meet
            settings = settings.replace(mosaic=0, mixup=0, zoom=tuple(np.sqrt(settings.zoom)))
        rng = np.random.default_rng([self.recipe.seed, 0, number])
        positions = range(number * size, (number + 1) * size)
        pictures, sources = zip(
            *(self._compose(self._index_at(each), settings, rng) for each in positions), strict=True
        )
        targets = Targets(
            torch.from_numpy(np.repeat(np.arange(size), [len(picture.xyxy) for picture in pictures])),
            torch.from_numpy(np.concatenate([picture.xyxy for picture in pictures])).float(),
            torch.from_numpy(np.concatenate([picture.class_ids for picture in pictures])),
        )
        images = torch.from_numpy(np.stack([picture.bgr for picture in pictures]))
        if not self.teacher_features:
            return Batch(images, targets)
        lessons = [
            lesson(self.teacher_features, indices, picture.placements, self.spec.input_wh)
            for picture, indices in zip(pictures, sources, strict=True)
        ]
        return Batch(images, targets, torch.from_numpy(np.stack(lessons)))

    def _compose(self, index: int, settings: Augmentation, rng: np.random.Generator) -> tuple[Picture, list[int]]:
        """A picture, and which samples it shows."""
        indices = [index, *rng.integers(len(self.samples), size=3 if rng.random() < settings.mosaic else 0)]
        picture = augment(list(map(self._load, indices)), self.spec.input_wh, settings, rng)
        if settings.mixup and rng.random() < settings.mixup:
            other, more = self._compose(int(rng.integers(len(self.samples))), settings.replace(mixup=0), rng)
            return blend(picture, other), indices + more
        return picture, indices

    def _index_at(self, position: int) -> int:
        epoch, place = divmod(position, len(self.samples))
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = np.random.default_rng([self.recipe.seed, 1, epoch]).permutation(len(self.samples))
        return self._order[place]

    def _load(self, index: int) -> Picture:
        sample = self.samples[index]
        if (bgr := read_or_warn(sample)) is None:
            return Picture(_BLANK, np.zeros((0, 4)), np.zeros(0, np.int64))
        xyxy, usable = trainable(sample.xyxy, (bgr.shape[1], bgr.shape[0]))
        class_ids = sample.class_ids(self.spec.classes)
        crowd = sample.facts["crowd"]
        usable &= (class_ids >= 0) | crowd
        class_ids[crowd] = IGNORE
        return Picture(bgr, xyxy[usable], class_ids[usable])
