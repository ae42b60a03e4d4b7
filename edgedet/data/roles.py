"""Which of a data set's images may be trained on, validated on and scored on."""

import hashlib
import logging
from collections.abc import Iterable, Sequence

from edgedet.data.dataset import Dataset, Sample, split_key
from edgedet.data.leaks import copies_of
from edgedet.data.splits import HELD_OUT_SHARE, hold_out
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

HELD_OUT = "held-out"
"""The name of the training images that `train` validates on when a set has no val split of its own."""

_ENOUGH_TO_VALIDATE = 500
_SKETCH_SIZE = 32


def training_and_validation(
    datasets: Sequence[Dataset], splits: Sequence[str] = (), val_split: str | None = None
) -> tuple[list[Sample], list[Sample]]:
    """The images to train on and to validate on.

    No picture of any set's test split is used, under any name, unless `splits` or `val_split` asks for test or all.
    No picture is both trained and validated on, unless the two name the same images.
    """
    named = set(map(split_key, splits))
    offered = _named(datasets, splits) if splits else [s for each in datasets for s in _training_samples(each)]
    test = _of_all(datasets, ["test"])
    if test and named & {"test", "all"}:
        log.warning("The test split is trained on, as --split asks. Scores on it will be too high.")
        training = with_images(offered)
    else:
        training = _without(with_images(offered), test)
    if val_split:
        validation = with_images(_named(datasets, [val_split]))
    else:
        validation = _without(with_images(_of_all(datasets, ["val"])), test)
    if val_split or named <= {"train"}:
        training = _without(training, validation) or training  # in YOLO's own examples, val is train again
    if not training:
        where = ", ".join(f"{dataset.path} (splits: {', '.join(dataset.splits)})" for dataset in datasets)
        cause = "They are all in a test split too." if with_images(offered) else "Give --split, or --images."
        raise EdgedetError(f"There are no training images in {where}. {cause}")
    if copies := len(with_images(offered)) - len(training):
        log.warning("%d images are not trained on, because they are in a val or test split too.", copies)
    if not val_split and not (validation := _without(validation, training)):
        training, validation = _hold_out(datasets, training)
    if len(datasets) > 1:
        _account_for(datasets, training, validation)
    return training, validation


def scoring_samples(
    dataset: Dataset, split: str | None = None, trained_on: Sequence[str] = ()
) -> tuple[str, list[Sample]]:
    """The name and the images of the split to score a model on. `trained_on` is the model's `sketch`."""
    name = split or default_scoring_split(dataset, trained_on)
    samples = with_images(select(dataset, name))
    if not samples:
        raise EdgedetError(
            f"The split '{name}' of {dataset.path} has no images. If they lie elsewhere, give --images DIR."
        )
    if was_trained_on(samples, trained_on):
        if not split and name == "all":
            raise EdgedetError(
                f"The model was trained on the images of {dataset.path}, and none was held out to score it on. "
                "Give other images, or add --split all to score these all the same."
            )
        log.warning("The model was trained on images of the split '%s', so this score is too high.", name)
    elif not split and name == "all" and dataset.splits_given:
        log.warning(
            "%s has no val or test split, so all its images are scored (%s). "
            "The score is too high for a model that was trained on them.",
            *(dataset.path, ", ".join(dataset.splits)),
        )
    return name, samples


def default_scoring_split(dataset: Dataset, trained_on: Sequence[str]) -> str:
    """Test, else val, else the whole set. If the model was trained on that, the images that training held out."""
    labelled = [name for name in ("test", "val") if any(sample.labels for sample in dataset.splits.get(name, []))]
    usual = labelled[0] if dataset.splits_given and labelled else "all"
    if usual == "test" or not was_trained_on(select(dataset, usual), trained_on):
        return usual
    return next((name for name in (*labelled, HELD_OUT) if _is_unseen(select(dataset, name), trained_on)), usual)


def threshold_samples(dataset: Dataset, scored: Sequence[Sample], trained_on: Sequence[str] = ()) -> list[Sample]:
    """The val images to choose a threshold on. Empty if there are none apart from those `scored` or trained on."""
    val = with_images(dataset.splits.get("val", []))
    usable = set(scored).isdisjoint(val) and any(sample.labels for sample in val) and _is_unseen(val, trained_on)
    return val if usable else []


def select(dataset: Dataset, names: str) -> list[Sample]:
    """The samples of splits named with commas between, or of HELD_OUT."""
    if names == HELD_OUT:
        offered = with_images(_training_samples(dataset))
        return _held_out_part(_without(offered, dataset.splits.get("test", [])))
    return dataset.select(names.split(","))


def sketch(samples: Iterable[Sample]) -> tuple[str, ...]:
    """A few hashes by which a model can later recognise its training images."""
    return tuple(sorted(set(map(fingerprint, samples)))[:_SKETCH_SIZE])


def was_trained_on(samples: Iterable[Sample], trained_on: Sequence[str]) -> bool:
    # Frames without boxes are often named alike in unrelated sets, and so prove nothing.
    return bool(trained_on) and not set(trained_on).isdisjoint(fingerprint(each) for each in samples if each.labels)


def fingerprint(sample: Sample) -> str:
    """A hash of the name and the labels: the same for one labelled image wherever it is kept."""
    content = repr((sample.name, sample.labels, sample.xyxy.round(1).tolist()))
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def with_images(samples: Iterable[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.image]


def _is_unseen(samples: Sequence[Sample], trained_on: Sequence[str]) -> bool:
    return bool(samples) and not was_trained_on(samples, trained_on)


def _without(samples: list[Sample], others: Sequence[Sample]) -> list[Sample]:
    """Drops copies of `others`: the same bytes, or the same name and boxes, as an image that was saved again has."""
    copies, names = copies_of(others, samples), {other.name for other in others}
    suspects = [sample for sample in samples if sample.labels and sample.name in names]
    known = set(map(fingerprint, others)) if suspects else set()
    dropped = {*copies, *(sample for sample in suspects if fingerprint(sample) in known)}
    return [sample for sample in samples if sample not in dropped]


def _held_out_part(samples: Sequence[Sample]) -> list[Sample]:
    return hold_out(samples, min(HELD_OUT_SHARE, _ENOUGH_TO_VALIDATE / max(len(samples), 1))).get("val", [])


def _hold_out(datasets: Sequence[Dataset], training: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Each set is parted by itself, so that `eval` on one of them finds the same part."""
    parts = ([sample for sample in training if sample in own] for own in (set(each.samples) for each in datasets))
    validation = [sample for part in parts for sample in _held_out_part(part)] or _held_out_part(training)
    if not validation:
        raise EdgedetError(f"{datasets[0].path} has one image; training needs another to validate on.")
    log.info("There is no separate val split, so %d training images are held out instead.", len(validation))
    held = set(validation)
    return _without(training, validation) or [sample for sample in training if sample not in held], validation


def _account_for(datasets: Sequence[Dataset], training: Sequence[Sample], validation: Sequence[Sample]) -> None:
    for dataset in datasets:
        if not with_images(dataset.samples):
            raise EdgedetError(f"None of the images of {dataset.path} was found. Name their folder with --images.")
        counts = (len(set(dataset.samples).intersection(part)) for part in (training, validation))
        log.info("%s gives %d images to train on and %d to validate on.", dataset.path, *counts)


def _training_samples(dataset: Dataset) -> list[Sample]:
    others = [name for name in dataset.splits if name not in ("val", "test")]
    return dataset.select(["train"] if "train" in dataset.splits else others)


def _of_all(datasets: Sequence[Dataset], names: Sequence[str]) -> list[Sample]:
    return [
        sample
        for dataset in datasets
        for sample in dataset.select(name for name in names if split_key(name) in ("all", *dataset.splits))
    ]


def _named(datasets: Sequence[Dataset], names: Sequence[str]) -> list[Sample]:
    known = sorted({name for dataset in datasets for name in dataset.splits} | {"all"})
    for name in names:
        if split_key(name) not in known:
            raise EdgedetError(f"There is no split '{name}' in the data. It has: {', '.join(known)}.")
    for dataset in datasets:
        if not _of_all([dataset], names):
            log.warning("%s has no split named %s.", dataset.path, " or ".join(names))
    return _of_all(datasets, names)
