"""The models, input sizes and precisions that `fit` can choose from, and how promising each is."""

import math
from collections.abc import Sequence

import numpy as np

from edgedet import boxes, catalog
from edgedet.bench.info import describe
from edgedet.data.checks import usable_boxes
from edgedet.data.dataset import Dataset, Sample
from edgedet.errors import EdgedetError
from edgedet.spec import ModelSpec, Precision, Record
from edgedet.train.fitting import crop_size, fit_spec
from edgedet.train.recipe import read_recipe

_SIDE_STEP = 32
_SMALLEST_AREA = 96 * 96
_HALF_VISIBLE_PX = 7
_GAIN_FROM_DEPTH = 0.03
_INT8_LOSS = 0.005
_HALF_LEARNT_IMAGES = 3000
_IMAGES_FOR_CROPS = 2000


class Candidate(Record):
    model: str
    """The weights that training starts from."""
    untrained: str
    """The same network with the data's number of classes, as a name that can be timed."""
    size_wh: tuple[int, int]
    precision: Precision
    macs: int
    promise: float
    """A guess at its accuracy, good only for ranking."""
    p50_ms: float | None = None
    p90_ms: float | None = None


def starting_models() -> list[str]:
    """For each network of edgedet's own family, the shipped weights that score best."""
    by_network = {}
    for each in sorted(catalog.list_models(), key=lambda each: each.score or 0):
        if each.trained and each.name.startswith("edgedet-"):
            spec = describe(each.name)[0]
            assert isinstance(spec, ModelSpec)
            by_network[tuple(catalog.chosen_options(spec).items())] = each.name
    return list(by_network.values())


def list_candidates(
    models: Sequence[str],
    precisions: Sequence[Precision],
    dataset: Dataset,
    training: Sequence[Sample],
    classes: Sequence[str],
    minutes: float,
    macs_per_second: float,
) -> list[Candidate]:
    """Each model from the size that `train` would choose down to a small one, most promising first.

    `macs_per_second` is the training hardware's. A costlier candidate sees fewer images in the same `minutes`.
    """
    some = training[:: len(training) // _IMAGES_FOR_CROPS + 1]
    table, candidates = usable_boxes(training), []
    shares = (boxes.sides(table.xyxy) / table.image_wh)[np.isfinite(table.image_wh[:, 0])]
    for model in models:
        spec, cost = describe(model)
        if not (isinstance(spec, ModelSpec) and catalog.is_ours(spec)):
            raise EdgedetError(f"{model} comes from another tool, so edgedet cannot train it.")
        recipe = read_recipe(catalog.architecture(spec.architecture)["recipe"]).replace(classes=classes)
        fitted, scale = fit_spec(spec, recipe, [dataset], training, (), minutes), catalog.input_scale(spec)
        macs_per_pixel = cost.macs / math.prod(spec.input_wh) * scale**2
        strength = macs_per_pixel**_GAIN_FROM_DEPTH
        options = "".join(f"{key}={value}," for key, value in catalog.chosen_options(spec).items())
        for width, height in _sizes_down_from(np.divide(fitted.input_wh, scale)):
            sides = (shares * (width, height)).min(axis=1)
            visible = float(np.mean(sides**2 / (sides**2 + _HALF_VISIBLE_PX**2)))
            trained_wh = crop_size(fitted.replace(input_wh=(width, height)), recipe, some) or (width, height)
            seen = minutes * 60 * macs_per_second / (macs_per_pixel * math.prod(trained_wh))
            learnt = seen / (seen + _HALF_LEARNT_IMAGES)
            candidates += [
                Candidate(
                    model=model,
                    untrained=f"{spec.architecture}:{options}classes={len(fitted.classes)},size={width}x{height}",
                    size_wh=(width, height),
                    precision=precision,
                    macs=round(macs_per_pixel * width * height),
                    promise=visible * learnt * strength * (1 - _INT8_LOSS * (precision == "int8")),
                )
                for precision in precisions
            ]
    best = max(each.promise for each in candidates)
    ranked = sorted(candidates, key=lambda each: -each.promise)
    return [each.replace(promise=round(each.promise / best, 4)) for each in ranked]


def _sizes_down_from(largest_wh: np.ndarray) -> list[tuple[int, int]]:
    sizes = [(round(largest_wh[0]), round(largest_wh[1]))]
    for longer in range((max(sizes[0]) - 1) // _SIDE_STEP * _SIDE_STEP, 0, -_SIDE_STEP):
        steps = np.round(largest_wh * longer / largest_wh.max() / _SIDE_STEP).astype(int)
        width, height = (steps * _SIDE_STEP).clip(min=catalog.SMALLEST_SIDE).tolist()
        if width * height >= _SMALLEST_AREA:
            sizes.append((width, height))
    return sizes
