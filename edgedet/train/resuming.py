"""What a resumed run takes from its folder, and what it may not change."""

from edgedet import catalog
from edgedet.data.dataset import class_key
from edgedet.errors import EdgedetError
from edgedet.train.folder import RunFolder, RunSettings
from edgedet.train.request import TrainingRequest
from edgedet.train.start import starting_point


def resumed_request(request: TrainingRequest, earlier: RunSettings) -> TrainingRequest:
    """Fill in the data that the request leaves out from the earlier run."""
    return request.replace(
        data=request.data or earlier.data,
        images=request.images or (None if request.data else earlier.images),
        label_layout=request.label_layout or earlier.label_layout,
        splits=request.splits or earlier.splits,
        val_split=request.val_split or earlier.val_split,
    )


def resumed_settings(request: TrainingRequest, earlier: RunSettings, digest: str, steps: int | None) -> RunSettings:
    """The earlier settings, with a new budget if one was given. Raises EdgedetError if anything else differs."""
    spec, size = earlier.spec, request.chosen_size
    recipe = request.chosen_recipe(earlier.recipe).replace(size=earlier.recipe.size, classes=earlier.recipe.classes)
    classes = set(map(class_key, request.chosen_recipe(earlier.recipe).classes))
    differences = {
        f"the model {earlier.model}": _is_another_model(request.model, earlier),
        f"other images or labels, from {', '.join(earlier.data)}": digest != earlier.data_digest,
        "an input of {}x{}".format(*spec.input_wh): size and catalog.resized(spec, size) != spec,
        f"the classes {', '.join(spec.classes)}": all(
            classes != set(map(class_key, each)) for each in (spec.classes, earlier.recipe.classes)
        ),
        "another recipe": recipe != earlier.recipe or _asks_another_size(request, earlier),
    }
    for cause, differs in differences.items():
        if differs:
            raise EdgedetError(
                f"The run in {request.out} began with {cause}. Resume it with the same, or start a new run from its "
                f"weights: edgedet train {RunFolder(request.out).best} --data PATH --out DIR"
            )
    settings = earlier.replace(data=[str(path.absolute()) for path in request.data])
    return settings.replace(steps=steps, minutes=request.minutes) if request.epochs or request.minutes else settings


def _asks_another_size(request: TrainingRequest, earlier: RunSettings) -> bool:
    """Whether the recipe file names a size that is neither the earlier recipe's nor the run's."""
    size = request.chosen_recipe(earlier.recipe).size
    if size is None or size == earlier.recipe.size:
        return False
    return size in ("auto", "fit") or catalog.resized(earlier.spec, size) != earlier.spec


def _is_another_model(model: str | None, earlier: RunSettings) -> bool:
    if model is None or model == earlier.model:
        return False
    before, now = earlier.spec, starting_point(model, None)[0]
    return (before.architecture, catalog.chosen_options(before)) != (now.architecture, catalog.chosen_options(now))
