"""Which of a data set's images may be learnt from, checked on and scored on."""

import hashlib
import logging
from collections.abc import Iterable, Sequence

from edgedet.data.dataset import Dataset, Sample, split_key
from edgedet.data.splits import HELD_OUT_SHARE, hold_out
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

_HELD_OUT = ("val", "test")
_ENOUGH_TO_VALIDATE = 500
_SKETCH_SIZE = 32


def training_and_validation(
    datasets: Sequence[Dataset], splits: Sequence[str] = (), val_split: str | None = None
) -> tuple[list[Sample], list[Sample]]:
    """Unless a split is named, no image of any val or test split is trained on, and test is never validated on."""
    held_out = {fingerprint(sample) for dataset in datasets for sample in _having(dataset, _HELD_OUT)}
    leaked = {sample for dataset in datasets for sample in dataset.leaked}
    if splits:
        training = _named(datasets, splits)
    else:
        offered = [sample for dataset in datasets for sample in _having(dataset, _training_splits(dataset))]
        training = [sample for sample in offered if sample not in leaked and fingerprint(sample) not in held_out]
        if not training:  # val is train again, as in YOLO's own examples; part of it is held out below
            tested = {sample for dataset in datasets for sample in _having(dataset, ["test"])}
            training = [sample for sample in offered if sample not in tested]
    training = with_images(training)
    if not training:
        where = ", ".join(f"{dataset.path} (splits: {', '.join(dataset.splits)})" for dataset in datasets)
        raise EdgedetError(f"There are no training images in {where}. Name a split with --split, or give --images.")
    if val_split:
        return training, with_images(_named(datasets, [val_split]))
    seen = set(map(fingerprint, training))
    offered = [sample for dataset in datasets for sample in _having(dataset, ["val"]) if sample not in leaked]
    if validation := with_images([sample for sample in offered if fingerprint(sample) not in seen]):
        return training, validation
    parts = hold_out(training, min(HELD_OUT_SHARE, _ENOUGH_TO_VALIDATE / len(training)))
    if "val" not in parts:
        raise EdgedetError(f"{datasets[0].path} has one image; training needs another to validate on.")
    log.info("There is no separate val split, so %d training images are held out instead.", len(parts["val"]))
    return parts["train"], parts["val"]


def default_scoring_split(dataset: Dataset, trained_on: Sequence[str]) -> str:
    """Test, else val. A set without splits is scored whole, unless the model has learnt from it."""
    if dataset.splits_given:
        return next((name for name in ("test", "val") if any(s.labels for s in dataset.splits.get(name, []))), "all")
    return "val" if "val" in dataset.splits and was_trained_on(dataset.samples, trained_on) else "all"


def sketch(samples: Iterable[Sample]) -> tuple[str, ...]:
    """A few hashes by which a model can later recognise its training images."""
    return tuple(sorted(set(map(fingerprint, samples)))[:_SKETCH_SIZE])


def was_trained_on(samples: Iterable[Sample], trained_on: Sequence[str]) -> bool:
    return bool(trained_on) and not set(trained_on).isdisjoint(map(fingerprint, samples))


def fingerprint(sample: Sample) -> str:
    """The same for one labelled image wherever it is kept."""
    content = repr((sample.name, sample.labels, sample.xyxy.round(1).tolist()))
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def with_images(samples: Iterable[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.image]


def _training_splits(dataset: Dataset) -> list[str]:
    return ["train"] if "train" in dataset.splits else [name for name in dataset.splits if name not in _HELD_OUT]


def _having(dataset: Dataset, names: Iterable[str]) -> list[Sample]:
    return dataset.select(name for name in names if name == "all" or split_key(name) in dataset.splits)


def _named(datasets: Sequence[Dataset], names: Sequence[str]) -> list[Sample]:
    known = sorted({name for dataset in datasets for name in dataset.splits} | {"all"})
    for name in names:
        if split_key(name) not in known:
            raise EdgedetError(f"There is no split '{name}' in the data. It has: {', '.join(known)}.")
    for dataset in datasets:
        if not _having(dataset, names):
            log.warning("%s has no split named %s.", dataset.path, " or ".join(names))
    return [sample for dataset in datasets for sample in _having(dataset, names)]
