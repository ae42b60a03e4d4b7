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
from edgedet.data.images import Reduced, read_reduced
from edgedet.errors import EdgedetError
from edgedet.spec import ModelSpec
from edgedet.train.augment import Picture, augment, blend
from edgedet.train.recipe import Augmentation, Recipe
from edgedet.train.teacher_targets import teacher_target

log = logging.getLogger(__name__)

IGNORE = -1
"""The class of a region, such as a crowd, where nothing counts as background."""
_GROWING = (0.5, 0.9)
_SIDE_STEP = 32
_MOST_REPEATS = 10
_LATE_MIXUP = 0.3
_BLANK = np.zeros((8, 8, 3), np.uint8)


class Targets(NamedTuple):
    """Every box of a batch, in input pixels."""

    image_ids: Tensor
    xyxy: Tensor
    class_ids: Tensor


class Batch(NamedTuple):
    images: Tensor
    targets: Targets
    teacher_targets: Tensor | None = None


def read_reduced_or_warn(sample: Sample, fit_wh: tuple[int, int]) -> Reduced | None:
    """Read a sample's image, halved for as long as it still covers `fit_wh`.

    A damaged one gives None and a warning, so that it does not end a run of hours.
    """
    try:
        return read_reduced(sample.require_image(), fit_wh)
    except EdgedetError as error:
        _warn_once(f"{error}. Training goes on without it.")
        return None


def read_or_blank(sample: Sample, fit_wh: tuple[int, int]) -> np.ndarray:
    return reduced[0] if (reduced := read_reduced_or_warn(sample, fit_wh)) else _BLANK


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def training_size(spec: ModelSpec, recipe: Recipe, progress: float) -> tuple[int, int]:
    """The size of the training pictures: `small_start` of the input's sides for half the run, and then growing."""
    share = np.interp(progress, _GROWING, (recipe.small_start, 1))
    if share == 1:
        return spec.input_wh
    width, height = (min(side, max(2, round(side * share / _SIDE_STEP)) * _SIDE_STEP) for side in spec.input_wh)
    return width, height


def augmentation_at(settings: Augmentation, epoch: float, progress: float) -> Augmentation:
    """The augmentation for this point of a run."""
    if settings.stronger_from_epoch and epoch >= settings.stronger_from_epoch:  # or it learns its images by heart
        settings = settings.replace(mixup=max(settings.mixup, _LATE_MIXUP), zoom=tuple(np.square(settings.zoom)))
    if progress > 1 - settings.calm_end:  # end on pictures like those the model will meet
        settings = settings.replace(mosaic=0, mixup=0, zoom=tuple(np.sqrt(settings.zoom)))
    return settings


def balanced_shares(samples: Sequence[Sample], classes: Sequence[str], power: float) -> np.ndarray:
    """Each image's share of an epoch, which grows with the rarity of its rarest class (Gupta et al., 2019)."""
    shown = [np.unique(ids[ids >= 0]) for ids in (sample.class_ids(classes) for sample in samples)]
    images = np.bincount(np.concatenate(shown), minlength=len(classes))
    rarest = np.array([images[ids].min(initial=images.max()) for ids in shown])
    repeats = ((images.max() / rarest) ** power).clip(max=_MOST_REPEATS)
    return repeats / repeats.sum()


class Batches(torch.utils.data.Dataset):
    def __init__(
        self,
        samples: Sequence[Sample],
        spec: ModelSpec,
        recipe: Recipe,
        teacher_features: Path | None = None,
        crop_wh: tuple[int, int] | None = None,
        cache_bytes: int = 0,
    ) -> None:
        """Up to `cache_bytes` of decoded images are kept, since a mosaic decodes four for each picture."""
        self._cache, self._cache_room = dict[tuple[int, tuple[int, int]], Picture](), cache_bytes
        self.crop_wh = crop_wh
        self.samples, self.spec, self.recipe, self.teacher_features = samples, spec, recipe, teacher_features
        self._epoch, self._order = -1, np.zeros(0, np.int64)
        self._shares = balanced_shares(samples, spec.classes, recipe.balance) if recipe.balance else None

    def __getitem__(self, key: tuple[int, float]) -> Batch:
        """The batch with this number, augmented as suits this much progress."""
        number, progress = key
        size = self.recipe.batch_size
        settings = augmentation_at(self.recipe.augmentation, number * size / len(self.samples), progress)
        rng = np.random.default_rng([self.recipe.seed, 0, number])
        size_wh = self.crop_wh or training_size(self.spec, self.recipe, progress)
        positions = range(number * size, (number + 1) * size)
        pictures, sources = zip(
            *(self._compose(self._index_at(each), size_wh, settings, rng) for each in positions), strict=True
        )
        targets = Targets(
            torch.from_numpy(np.repeat(np.arange(size), [len(picture.xyxy) for picture in pictures])),
            torch.from_numpy(np.concatenate([picture.xyxy for picture in pictures])).float(),
            torch.from_numpy(np.concatenate([picture.class_ids for picture in pictures])),
        )
        images = torch.from_numpy(np.stack([picture.bgr for picture in pictures]))
        if not (self.teacher_features and self.recipe.teacher):
            return Batch(images, targets)
        teacher_targets = [
            teacher_target(self.teacher_features, self.recipe.teacher.patches, indices, picture.placements, size_wh)
            for picture, indices in zip(pictures, sources, strict=True)
        ]
        return Batch(images, targets, torch.from_numpy(np.stack(teacher_targets)))

    def _compose(
        self, index: int, size_wh: tuple[int, int], settings: Augmentation, rng: np.random.Generator
    ) -> tuple[Picture, list[int]]:
        """A picture, and which samples it shows."""
        indices = [index, *rng.choice(self._order, 3 if rng.random() < settings.mosaic else 0)]
        whole_wh = self.spec.input_wh if self.crop_wh else None
        picture = augment([self._load(each, whole_wh or size_wh) for each in indices], size_wh, settings, rng, whole_wh)
        if settings.mixup and rng.random() < settings.mixup:
            other, more = self._compose(int(rng.integers(len(self.samples))), size_wh, settings.replace(mixup=0), rng)
            return blend(picture, other), indices + more
        return picture, indices

    def _index_at(self, position: int) -> int:
        epoch, place = divmod(position, len(self.samples))
        if epoch != self._epoch:
            self._epoch = epoch
            rng = np.random.default_rng([self.recipe.seed, 1, epoch])
            self._order = rng.permutation(len(self.samples))
            if self._shares is not None:  # evenly spaced draws show each image as nearly its share as can be
                draws = (self._order + rng.random()) / len(self.samples)
                self._order = np.searchsorted(self._shares.cumsum()[:-1], draws)
        return self._order[place]

    def _load(self, index: int, fit_wh: tuple[int, int]) -> Picture:
        if (picture := self._cache.get((index, fit_wh))) is None:
            picture = self._read(index, fit_wh)
            if picture.bgr.nbytes <= self._cache_room:  # every image is as likely as any other, so none is evicted
                self._cache[index, fit_wh] = picture
                self._cache_room -= picture.bgr.nbytes
        return picture

    def _read(self, index: int, fit_wh: tuple[int, int]) -> Picture:
        sample = self.samples[index]
        if (reduced := read_reduced_or_warn(sample, fit_wh)) is None:
            return Picture(_BLANK, np.zeros((0, 4)), np.zeros(0, np.int64))
        bgr, size_wh = reduced
        xyxy, usable = trainable(sample.xyxy, size_wh)
        xyxy = xyxy * np.tile(np.divide(bgr.shape[1::-1], size_wh), 2)
        class_ids = sample.class_ids(self.spec.classes)
        crowd = sample.facts["crowd"]
        usable &= (class_ids >= 0) | crowd
        class_ids[crowd] = IGNORE
        return Picture(bgr, xyxy[usable], class_ids[usable])
