"""Which classes a model learns, and which it is scored on."""

import logging
from collections.abc import Iterable, Sequence
from itertools import compress

from edgedet.class_names import class_key, class_mask
from edgedet.data.checks import usable_boxes
from edgedet.data.dataset import Dataset, Sample, distinct_classes
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

_NAMES_SHOWN = 20


def training_classes(
    datasets: Sequence[Dataset],
    training: Sequence[Sample],
    wanted: str | Sequence[str] | None = None,
    known: Sequence[str] = (),
) -> tuple[str, ...]:
    """The classes to train: those `wanted`, or else all that have a usable box in `training`.

    `known` are the classes of the model that training continues from. Every class left out is reported.
    Raises EdgedetError if there is no usable box, or a wanted class is in neither the data nor the model.
    """
    declared = distinct_classes(name for dataset in datasets for name in dataset.classes)
    chosen = _spelt_as_in(distinct_classes([*declared, *known]), wanted, "the data") if wanted else declared
    present = distinct_classes(usable_boxes(training).labels)
    absent = _missing(chosen, present)
    if len(absent) == len(chosen):
        raise EdgedetError(
            f"The training images of {', '.join(str(dataset.path) for dataset in datasets)} have no boxes"
            f"{f' of {_listed(chosen)}' if chosen else ''} to learn from: there are none, or all are empty or outside "
            "their images. `edgedet data PATH` shows the cause."
        )
    unlearnable = _missing(absent, known) if wanted else absent
    classes = _missing(chosen, unlearnable)
    for names, message in (
        (unlearnable, "These classes have no usable box to train on, so they are left out: %s."),
        (_missing(absent, unlearnable), "These classes are kept but have no box, so the model will forget them: %s."),
        (_missing(present, classes), "Objects of these classes count as background, as they were not chosen: %s."),
        (_missing(known, classes), "The model will no longer detect: %s. To keep a class, add images of it to --data."),
    ):
        if names:
            log.warning(message, _listed(names))
    return classes


def scoring_classes(
    dataset: Dataset, detected: Sequence[str], wanted: str | Sequence[str] | None = None
) -> tuple[str, ...] | None:
    """The `wanted` classes, checked against the data and against those `detected` by the model. None means all."""
    if dataset.classes and len(_missing(dataset.classes, detected)) == len(dataset.classes):
        raise EdgedetError(
            f"The model knows {_listed(detected)}; {dataset.path} has none of these classes. "
            f"It has: {_listed(dataset.classes)}."
        )
    if not wanted:
        return None
    chosen = tuple(compress(detected, class_mask(wanted, detected)))
    _spelt_as_in(dataset.classes, chosen, str(dataset.path))
    return chosen


def _spelt_as_in(classes: Sequence[str], wanted: str | Sequence[str], owner: str) -> tuple[str, ...]:
    """A single string holds names with commas between."""
    names = [name.strip() for name in wanted.split(",") if name.strip()] if isinstance(wanted, str) else wanted
    if unknown := _missing(map(str, names), classes):
        raise EdgedetError(f"There is no class '{unknown[0]}' in {owner}. It has: {_listed(classes)}.")
    spellings = {class_key(name): name for name in classes}
    return distinct_classes(spellings[class_key(str(name))] for name in names)


def _missing(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    keys = set(map(class_key, others))
    return tuple(name for name in names if class_key(name) not in keys)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
