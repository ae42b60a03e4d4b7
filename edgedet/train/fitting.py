"""Fits a model's description to the data it is about to learn: classes, size and anchors."""

import math
from collections.abc import Sequence

import numpy as np

from edgedet import boxes, catalog
from edgedet.data import roles
from edgedet.data.checks import trainable, usable_boxes
from edgedet.data.classes import training_classes
from edgedet.data.dataset import Dataset, Sample
from edgedet.data.sizes import box_sizes
from edgedet.errors import EdgedetError
from edgedet.spec import AnchorShapes, ModelSpec
from edgedet.train.recipe import Recipe

_IMAGES_FOR_ANCHORS = 2000
_SHAPES = 5000
_ROUNDS = 10
_SIDE_STEP = 32  # a DLA resizes by whole factors only
_MOST_PIXELS, _MINUTES_FOR_MOST_PIXELS = 640 * 512, 2
_ROOM_FOR_SMALL_OBJECTS = 2  # times the least area that they need
_LARGE_PERCENTILE, _CROP_PER_OBJECT, _LEAST_CROP_SIDE = 95, 1.5, 256
_MOST_CROP_SHARE = 0.6
_MOST_GROWTH_WITHOUT_CROPS = 2


def fit_spec(
    spec: ModelSpec,
    recipe: Recipe,
    datasets: Sequence[Dataset],
    training: Sequence[Sample],
    known: Sequence[str] = (),
    minutes: float | None = None,
) -> ModelSpec:
    """The spec of the model to train. `known` are the classes of the weights that it starts from."""
    classes = training_classes(datasets, training, recipe.classes, known)
    if len(classes) > catalog.MOST_CLASSES:
        raise EdgedetError(f"The data has {len(classes):,} classes, and the limit is {catalog.MOST_CLASSES:,}.")
    own = math.prod(spec.input_wh)
    if recipe.size == "fit":
        spec = _in_shape_of(training, spec, own)
    elif recipe.size == "auto":
        needed = _needed_pixels(spec, training, classes, minutes)
        spec = _in_shape_of(training, spec, needed)
        if not crop_size(spec, recipe, training):  # whole large images are too slow to train on
            spec = _in_shape_of(training, spec, min(needed, own * _MOST_GROWTH_WITHOUT_CROPS))
    elif recipe.size:
        spec = catalog.resized(spec, recipe.size)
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


def crop_size(spec: ModelSpec, recipe: Recipe, training: Sequence[Sample]) -> tuple[int, int] | None:
    """The size of the crops to train on, or None to train on whole images.

    Crops cost less than whole images, and are used where nearly all objects fit into them with room to spare.
    """
    if not recipe.crops or spec.anchors:  # anchors are fractions of the whole input
        return None
    table = usable_boxes(training)
    large = np.nanpercentile(boxes.sides(table.xyxy) / table.image_wh, _LARGE_PERCENTILE, axis=0) * spec.input_wh
    sides = np.ceil(np.maximum(large * _CROP_PER_OBJECT, _LEAST_CROP_SIDE) / _SIDE_STEP) * _SIDE_STEP
    width, height = np.minimum(sides, spec.input_wh).astype(int).tolist()
    return (width, height) if width * height <= _MOST_CROP_SHARE * math.prod(spec.input_wh) else None


def _needed_pixels(spec: ModelSpec, training: Sequence[Sample], classes: Sequence[str], minutes: float | None) -> float:
    """The input's area that keeps small objects visible: at least the model's own, and no more than time allows."""
    own, sizes = math.prod(spec.input_wh), box_sizes(training, classes)
    most = _MOST_PIXELS * min(1, (minutes or math.inf) / _MINUTES_FOR_MOST_PIXELS)
    if not sizes:
        return own
    return max(own, min(math.prod(sizes.needed_input_wh) * _ROOM_FOR_SMALL_OBJECTS, math.prod(sizes.image_wh), most))


def _in_shape_of(training: Sequence[Sample], spec: ModelSpec, pixels: float) -> ModelSpec:
    """The spec with an input of about this many pixels, in the usual shape of these images."""
    aspect = np.median([sample.size_wh[0] / sample.size_wh[1] for sample in training if sample.size_wh])
    steps = (
        (np.sqrt(pixels * np.array([aspect, 1 / aspect])) / catalog.input_scale(spec) / _SIDE_STEP).round().astype(int)
    )
    width, height = (steps * _SIDE_STEP).clip(catalog.SMALLEST_SIDE, catalog.LARGEST_SIDE).tolist()
    return catalog.resized(spec, (width, height))


def fit_anchors(anchors: AnchorShapes, shapes: np.ndarray) -> AnchorShapes:
    """Fit anchors to shapes by k-means on IoU.

    Starting from the model's own anchors keeps each on its map, and its weights of use.
    """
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
