"""Training batches. Each depends only on the seed and its number, so a resumed run sees what an unbroken one would."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgedet.data.dataset import Sample
from edgedet.spec import ModelSpec
from edgedet.train.augment import Layout, Source, augment, blend
from edgedet.train.painting import Tiles, paint
from edgedet.train.reading import read_source
from edgedet.train.recipe import Augmentation, Recipe
from edgedet.train.teacher_targets import teacher_targets

_GROWING = (0.5, 0.9)
_SIDE_STEP = 32
_MOST_REPEATS = 10
_LATE_MIXUP = 0.3

Key = tuple[int, float]
"""A batch's number, and the share of the run that is spent."""
Load = Callable[[int, tuple[int, int]], Source]
"""Gives the sample of this number, no smaller than this size if it can."""


class Targets(NamedTuple):
    """Every box of a batch, in input pixels."""

    image_ids: Tensor
    xyxy: Tensor
    class_ids: Tensor

    @classmethod
    def of(cls, layouts: Sequence[Layout]) -> "Targets":
        return cls(
            torch.from_numpy(np.repeat(np.arange(len(layouts)), [len(layout.xyxy) for layout in layouts])),
            torch.from_numpy(np.concatenate([layout.xyxy for layout in layouts])).float(),
            torch.from_numpy(np.concatenate([layout.class_ids for layout in layouts])),
        )


class Batch(NamedTuple):
    images: Tensor
    targets: Targets
    teacher_targets: Tensor | None = None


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


class Layouts:
    """Which samples each batch shows, and how."""

    def __init__(
        self, samples: Sequence[Sample], spec: ModelSpec, recipe: Recipe, crop_wh: tuple[int, int] | None = None
    ) -> None:
        self.samples, self.spec, self.recipe, self.crop_wh = samples, spec, recipe, crop_wh
        self._epoch, self._order = -1, np.zeros(0, np.int64)
        self._shares = balanced_shares(samples, spec.classes, recipe.balance) if recipe.balance else None

    def of_batch(self, key: Key, load: Load) -> tuple[tuple[int, int], list[Layout]]:
        """The size of a batch's pictures, and their layouts."""
        number, progress = key
        size = self.recipe.batch_size
        settings = augmentation_at(self.recipe.augmentation, number * size / len(self.samples), progress)
        rng = np.random.default_rng([self.recipe.seed, 0, number])
        size_wh = self.crop_wh or training_size(self.spec, self.recipe, progress)
        whole_wh = self.spec.input_wh if self.crop_wh else None

        def lay_out(index: int) -> Layout:
            indices = [index, *rng.choice(self._order, 3 if rng.random() < settings.mosaic else 0)]
            return augment([load(each, whole_wh or size_wh) for each in indices], size_wh, settings, rng, whole_wh)

        def mixed(layout: Layout) -> Layout:
            wanted = settings.mixup and rng.random() < settings.mixup
            return blend(layout, lay_out(int(rng.integers(len(self.samples))))) if wanted else layout

        return size_wh, [mixed(lay_out(self._index_at(number * size + place))) for place in range(size)]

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


class Batches(torch.utils.data.Dataset):
    """Batches that are read and painted on the CPU."""

    def __init__(self, layouts: Layouts, teacher_features: Tensor | None = None, cache_bytes: int = 0) -> None:
        """Up to `cache_bytes` of decoded images are kept, since a mosaic decodes four for each picture."""
        self._layouts, self._features = layouts, teacher_features
        self._cache, self._cache_room = dict[tuple[int, tuple[int, int]], Source](), cache_bytes

    def __getitem__(self, key: Key) -> Batch:
        size_wh, layouts = self._layouts.of_batch(key, self._load)
        images = torch.from_numpy(np.stack([paint(layout) for layout in layouts]))
        taught = None if self._features is None else teacher_targets(self._features, Tiles.of(layouts), size_wh)
        return Batch(images, Targets.of(layouts), taught)

    def _load(self, number: int, fit_wh: tuple[int, int]) -> Source:
        if (source := self._cache.get((number, fit_wh))) is None:
            source = read_source(self._layouts.samples, number, self._layouts.spec.classes, fit_wh)
            if source.bgr.nbytes <= self._cache_room:  # every image is as likely as any other, so none is evicted
                self._cache[number, fit_wh] = source
                self._cache_room -= source.bgr.nbytes
        return source
