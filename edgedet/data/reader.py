"""Reads a data set, whatever its format and layout."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from edgedet.data.benchmarks import mark_benchmark
from edgedet.data.checks import label_problems
from edgedet.data.dataset import DONT_CARE, Dataset, Problem, Sample, distinct_classes
from edgedet.data.formats import coco, cvat, kitti, label_studio, plain, voc, yolo, yolo_config
from edgedet.data.formats.labels import Labels
from edgedet.data.leaks import leak_problems
from edgedet.data.splits import given_splits, hold_out
from edgedet.data.tree import Tree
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
}
UNLABELLED = "images without labels"

_PROBLEMS_SHOWN = 5


def read_dataset(path: Path, images: Path | None = None, *, labels_optional: bool = False) -> Dataset:
    """What cannot be read is listed in `problems`. `images` is where to look when the images lie elsewhere."""
    path = Path(path)
    labels = _read_labels(_tree(path, Path(images) if images else None), path, labels_optional)
    if not labels.samples:
        raise EdgedetError(_listed(_blocking(labels.problems)) or f"{path} lists no images.")
    mark_benchmark(labels.samples, labels.format)
    given = given_splits(labels)
    splits = given or hold_out(labels.samples)
    used = sorted({label for sample in labels.samples for label in sample.labels} - {DONT_CARE})
    problems = [*labels.problems, *label_problems(labels), *leak_problems(splits)]
    return Dataset(
        path,
        labels.format,
        distinct_classes([*labels.classes, *used]),
        labels.samples,
        splits,
        bool(given),
        problems,
    )


def read_usable_dataset(path: Path, images: Path | None = None, *, labels_optional: bool = False) -> Dataset:
    """Refuses a set with labels that cannot be read, since leaving them out would change the result unseen."""
    dataset = read_dataset(path, images, labels_optional=labels_optional)
    if blocking := _blocking(dataset.problems):
        raise EdgedetError(_listed(blocking))
    if dataset.problems and any(sample.image for sample in dataset.samples):
        log.warning("%s", _listed(dataset.problems))
    return dataset


def read_datasets(paths: str | Path | Sequence[str | Path], images: str | Path | None = None) -> list[Dataset]:
    """Read the sets to train on. Of several, `images` serves only those whose own images are missing."""
    listed = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    if len(listed) == 1:
        return [read_usable_dataset(listed[0], Path(images) if images else None)]
    return [
        read_usable_dataset(path)
        if not images or all(s.image for s in read_dataset(path).samples)
        else read_usable_dataset(path, Path(images))
        for path in listed
    ]


def holds_labels(path: Path) -> bool:
    return bool(_claims(_tree(path, None)))


def _tree(path: Path, images: Path | None) -> Tree:
    if path.is_file() and path.suffix.lower() in yolo_config.YAML_SUFFIXES:
        return Tree(yolo_config.root_of(path), images, config=path)
    return Tree(path, images)


def _claims(tree: Tree) -> dict[str, list[Path]]:
    formats = {"YOLO": yolo} if tree.config else FORMATS
    return {name: files for name, module in formats.items() if (files := module.claim(tree))}


def _read_labels(tree: Tree, path: Path, labels_optional: bool) -> Labels:
    claims = _claims(tree)
    if len(claims) > 1:
        places = "; ".join(f"{name} in {os.path.commonpath(files)}" for name, files in claims.items())
        raise EdgedetError(f"{path} holds labels in several formats: {places}. Give the folder or file of one.")
    if not claims and labels_optional and tree.images:
        labels = Labels(tree, UNLABELLED)
        labels.samples += [Sample.of(image.stem, image, labels.measured(image), []) for image in tree.images]
        return labels
    name, files = next(iter(claims.items()), None) or _best_guess(tree, path)
    labels = Labels(tree, name)
    FORMATS[name].read(labels, files)
    if not claims and not labels.samples:
        cause = "".join(f" Read as {name}, {problem}." for problem in _blocking(labels.problems)[:1])
        raise EdgedetError(f"{path} holds no labels that edgedet recognises ({', '.join(FORMATS)}).{cause}")
    return labels


def _best_guess(tree: Tree, path: Path) -> tuple[str, list[Path]]:
    """No file looks like labels. Reading those that might be gives the user a file and a cause."""
    beside_images = [file for file in tree.with_suffix(".txt") if tree.has_image(file.stem) or path.is_file()]
    guesses = {"Pascal VOC": tree.with_suffix(".xml"), "YOLO": beside_images, "COCO": tree.with_suffix(".json")}
    return next(((name, files) for name, files in guesses.items() if files), ("Pascal VOC", []))


def _blocking(problems: list[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.blocks]


def _listed(problems: list[Problem]) -> str:
    hidden = len(problems) - _PROBLEMS_SHOWN
    more = [f"...and {hidden} more; `edgedet data PATH` lists them all."] if hidden > 0 else []
    return "\n".join([*map(str, problems[:_PROBLEMS_SHOWN]), *more])
