"""Fits a model's description to the data it is about to learn: classes, size and anchors."""

from collections.abc import Sequence

import numpy as np

from edgedet import boxes, catalog
from edgedet.data import roles
from edgedet.data.checks import trainable
from edgedet.data.dataset import Dataset, Sample, class_key, distinct_classes
from edgedet.errors import EdgedetError
from edgedet.spec import AnchorShapes, ModelSpec
from edgedet.train.recipe import Recipe

_IMAGES_FOR_ANCHORS = 2000
_SHAPES = 5000
_ROUNDS = 10
_SIDE_STEP = 32  # a DLA resizes by whole factors only


def fit_spec(
    spec: ModelSpec, recipe: Recipe, datasets: Sequence[Dataset], training: Sequence[Sample], size: str | None
) -> ModelSpec:
    if chosen_size := size or recipe.size:
        spec = catalog.resized(spec, _fitted_size(spec, training) if chosen_size == "fit" else chosen_size)
    classes = _learnable(recipe.classes or [name for dataset in datasets for name in dataset.classes], training)
    categories = next((sample.coco.categories for sample in training if sample.coco), {})
    return spec.replace(
        classes=classes,
        category_ids={name: key for key, name in categories.items() if name in classes},
        anchors=fit_anchors(spec.anchors, _shapes(training, classes, recipe))
        if recipe.anchors == "fit" and spec.anchors
        else spec.anchors,
        candidates=recipe.candidates or spec.candidates,
        trained=True,
        trained_on=roles.sketch(training),
    )


def _fitted_size(spec: ModelSpec, training: Sequence[Sample]) -> str:
    """About as many pixels as before, and so the same speed, in the usual shape of these images."""
    aspect = np.median([sample.size_wh[0] / sample.size_wh[1] for sample in training if sample.size_wh])
    sides = np.sqrt(np.prod(spec.input_wh) * np.array([aspect, 1 / aspect])) / catalog.input_scale(spec)
    width, height = ((sides / _SIDE_STEP).round().astype(int) * _SIDE_STEP).clip(
        catalog.SMALLEST_SIDE, catalog.LARGEST_SIDE
    )
    return f"{width}x{height}"


def fit_anchors(anchors: AnchorShapes, shapes: np.ndarray) -> AnchorShapes:
    """k-means by IoU. Starting from the model's own anchors keeps each on its map, and its weights of use."""
    centres = np.concatenate(anchors)
    for _ in range(_ROUNDS):
        nearest = boxes.iou(np.pad(shapes, ((0, 0), (2, 0))), np.pad(centres, ((0, 0), (2, 0)))).argmax(axis=1)
        for place in np.unique(nearest):
            centres[place] = np.exp(np.log(shapes[nearest == place]).mean(axis=0))
    levels = np.split(centres.round(5), np.cumsum([len(level) for level in anchors[:-1]]))
    return tuple(tuple((width, height) for width, height in level.tolist()) for level in levels)


def _shapes(training: Sequence[Sample], classes: Sequence[str], recipe: Recipe) -> np.ndarray:
    """Widths and heights as fractions of their images, spread as augmentation will spread them."""
    labelled = [sample for sample in training if sample.labels]
    shapes = []
    for sample in labelled[:: len(labelled) // _IMAGES_FOR_ANCHORS + 1]:
        assert sample.size_wh
        xyxy, usable = trainable(sample.xyxy, sample.size_wh)
        shapes.append(
            boxes.sides(xyxy[usable & ~sample.facts["crowd"] & (sample.class_ids(classes) >= 0)]) / sample.size_wh
        )
    if not len(measured := np.concatenate(shapes)):
        raise EdgedetError(
            f"Every box is empty or outside its image, as in {labelled[0].label_file}. See `edgedet data`."
        )
    rng = np.random.default_rng(0)
    least, most = np.log(recipe.augmentation.zoom)
    zoom = np.exp(rng.uniform(least, most, (_SHAPES, 1)) / 2)
    return (rng.choice(measured, _SHAPES) * zoom).clip(1e-3, 1)


def _learnable(declared: Sequence[str], training: Sequence[Sample]) -> tuple[str, ...]:
    """The classes that have a training example."""
    present = set(map(class_key, {label for sample in training for label in sample.labels}))
    classes = tuple(name for name in distinct_classes(declared) if class_key(name) in present)
    if not classes:
        wanted = f" of {', '.join(declared)}" if declared else ""
        raise EdgedetError(f"The training images, such as {training[0].image}, have no boxes{wanted} to learn from.")
    if len(classes) > catalog.MOST_CLASSES:
        raise EdgedetError(f"The data has {len(classes):,} classes, and the limit is {catalog.MOST_CLASSES:,}.")
    return classes
