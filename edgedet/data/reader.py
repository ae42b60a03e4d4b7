"""Reads a data set, whatever its format and layout."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from edgedet.arguments import as_list, as_path, optional_path
from edgedet.data import accounting
from edgedet.data.benchmarks import mark_benchmark
from edgedet.data.checks import box_problems
from edgedet.data.dataset import Dataset, Sample, distinct_classes
from edgedet.data.formats import (
    coco,
    createml,
    cvat,
    kitti,
    label_studio,
    labelme,
    open_images,
    plain,
    tensorflow_csv,
    voc,
    yolo,
    yolo_config,
)
from edgedet.data.formats.labels import LAYOUT_FILE, LAYOUTS, Labels, is_dont_care
from edgedet.data.leaks import leak_problems
from edgedet.data.names import split_words
from edgedet.data.problems import in_brief
from edgedet.data.splits import given_splits, hold_out
from edgedet.data.text import naming, read_text
from edgedet.data.tree import Tree, suffix_of
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

FORMATS = {
    "Pascal VOC": voc,
    "COCO": coco,
    "KITTI": kitti,
    "YOLO": yolo,
    "CVAT": cvat,
    "Label Studio": label_studio,
    "plain text": plain,
    "labelme": labelme,
    "Create ML": createml,
    "TensorFlow CSV": tensorflow_csv,
    "Open Images": open_images,
}
UNLABELLED = "images without labels"

# Sets often keep these beside the labels that they were converted from or to.
_SECOND_CHOICES = ("labelme", "Create ML", "TensorFlow CSV", "Open Images")
_SPLIT_WORD = re.compile(r"trainval|train(ing)?|val(idation|id)?|test(ing)?")


def read_dataset(
    path: str | Path, images: str | Path | None = None, *, labels_optional: bool = False, layout: str | None = None
) -> Dataset:
    """Read a folder or a label file. Whatever is found and not used is in the result's `problems` or `skipped`.

    `images` is where to look when the images lie elsewhere. `layout` says what the numbers of a row mean where the
    files do not: "corners", "sizes", "degrees", "radians", "polygon" or "ignore-extra".
    Raises EdgedetError if no labels can be read at all.
    """
    path = as_path(path, "A data set")
    tree = _tree(path, optional_path(images, "images"))
    labels, files = _read_labels(tree, path, labels_optional, _layout(tree, layout))
    if not labels.samples:
        blocking = [problem for problem in labels.problems if problem.blocks]
        raise EdgedetError(in_brief(blocking or labels.problems))
    accounting.settle_shared_images(labels)
    mark_benchmark(labels.samples, labels.format)
    given = given_splits(labels)
    splits = given or hold_out(labels.samples)
    accounting.account_for_files(labels, files)
    if not labels_optional:
        accounting.report_missing_boxes(labels, given)
    used = sorted({label for sample in labels.samples for label in sample.labels})
    return Dataset(
        path,
        labels.format,
        distinct_classes(name for name in (*labels.classes, *used) if not is_dont_care(name)),
        labels.samples,
        splits,
        bool(given),
        [*labels.problems, *box_problems(labels.samples), *leak_problems(splits)],
        {kind: len(things) for kind, things in tree.skipped.items()},
    )


def read_usable_dataset(
    path: str | Path, images: str | Path | None = None, *, labels_optional: bool = False, layout: str | None = None
) -> Dataset:
    """As `read_dataset`, but raises EdgedetError if any labels cannot be understood, and logs the other problems."""
    return _usable(read_dataset(path, images, labels_optional=labels_optional, layout=layout))


def read_datasets(
    paths: str | Path | Sequence[str | Path], images: str | Path | None = None, *, layout: str | None = None
) -> list[Dataset]:
    """Read the sets to train on. Of several, `images` serves only those that find more of their images with it."""
    listed = as_list(paths)
    if not listed:
        raise EdgedetError("No data set was given. Give a folder of labelled images, or a label file.")
    datasets = []
    for path in listed:
        readings = [read_dataset(path, None if listed[1:] else images, layout=layout)]
        if images and listed[1:] and not all(sample.image for sample in readings[0].samples):
            readings.append(read_dataset(path, images, layout=layout))
        datasets.append(_usable(max(readings, key=lambda each: sum(bool(sample.image) for sample in each.samples))))
    return datasets


def holds_labels(path: str | Path) -> bool:
    return bool(_claims(_tree(as_path(path, "A data set"), None)))


def _usable(dataset: Dataset) -> Dataset:
    if blocking := [problem for problem in dataset.problems if problem.blocks]:
        raise EdgedetError(in_brief(blocking))
    # Scoring a result file needs no images.
    if problems := [problem for problem in dataset.problems if problem.cause != accounting.NO_IMAGES]:
        log.warning("%s", in_brief(problems))
    return dataset


def _tree(path: Path, images: Path | None) -> Tree:
    if path.is_file() and path.suffix.lower() in yolo_config.YAML_SUFFIXES:
        return Tree(yolo_config.root_of(path), images, config=path)
    return Tree(path, images)


def _layout(tree: Tree, layout: str | None) -> str | None:
    if not layout and (file := tree.root / LAYOUT_FILE).is_file():
        with naming(file):
            layout = read_text(file).strip().lower()
    if layout and layout not in LAYOUTS:
        raise EdgedetError(f"There is no label layout '{layout[:40]}'. Choose from: {', '.join(LAYOUTS)}.")
    return layout


def _claims(tree: Tree) -> dict[str, list[Path]]:
    formats = {"YOLO": yolo} if tree.config else FORMATS
    return {name: files for name, module in formats.items() if (files := module.claim(tree))}


def _read_labels(tree: Tree, path: Path, labels_optional: bool, layout: str | None) -> tuple[Labels, list[Path]]:
    claims = _claims(tree)
    chosen = {name: files for name, files in claims.items() if name not in _SECOND_CHOICES} or claims
    if len(chosen) > 1:
        places = "; ".join(f"{name} in {os.path.commonpath(files)}" for name, files in chosen.items())
        raise EdgedetError(f"{path} holds labels in several formats: {places}. Give the folder or file of one.")
    if not claims and labels_optional and tree.images:
        labels = Labels(tree, UNLABELLED)
        labels.samples += [Sample.of(image.stem, image, labels.measured(image), []) for image in tree.images]
        return labels, []
    name, files = next(iter(chosen.items()), None) or _best_guess(tree, path)
    labels = Labels(tree, name, layout)
    for other in sorted(claims.keys() - {name}):
        labels.opened.update(claims[other])
        for file in claims[other]:
            labels.report(file, f"these {other} labels were not read, as the set has {name} labels too")
    files = [*files, *_lookalikes(labels, files)]
    FORMATS[name].read(labels, files)
    accounting.report_empty_files(labels, files)
    if not claims and not labels.samples:
        cause = next((f" Read as {name}, {problem}." for problem in labels.problems if problem.blocks), "")
        raise EdgedetError(f"{path} holds no labels that edgedet recognises ({', '.join(FORMATS)}).{cause}")
    return labels, files


def _lookalikes(labels: Labels, files: Sequence[Path]) -> list[Path]:
    """Files that are named like the set's labels but were not recognised. Reading them gives the cause."""
    tree, taken = labels.tree, {*files, *labels.opened}
    suffixes = set(map(suffix_of, files)) - {".txt"}  # text files are claimed by the folder
    others = [file for suffix in sorted(suffixes) for file in tree.with_suffix(suffix) if file not in taken]
    patterns = {"", *(_SPLIT_WORD.sub("", file.stem.lower()) for file in files)} if others else set()
    one_per_image = bool(others) and any(tree.has_image(file.stem) for file in files)
    return [
        file
        for file in others
        if _SPLIT_WORD.sub("", file.stem.lower()) in patterns
        or (one_per_image and tree.has_image_in_place(file))
        or (split_words(file) and not re.match(r"[ -~]", tree.head(file)))  # empty, or not text
    ]


def _best_guess(tree: Tree, path: Path) -> tuple[str, list[Path]]:
    """No file looks like labels. Reading those that might be gives the user a file and a cause."""
    guesses = {
        "Pascal VOC": tree.with_suffix(".xml"),
        "YOLO": [file for file in tree.with_suffix(".txt") if tree.has_image(file.stem) or path.is_file()],
        "labelme": [file for file in tree.with_suffix(".json") if tree.has_image(file.stem)],
        "COCO": tree.with_suffix(".json"),
        "TensorFlow CSV": tree.with_suffix(".csv"),
    }
    return next(((name, files) for name, files in guesses.items() if files), ("Pascal VOC", []))
