"""Reads a data set, whatever its format and layout."""

import logging
from pathlib import Path

from edgedet.data.checks import label_problems
from edgedet.data.dataset import Dataset, Problem, distinct_classes
from edgedet.data.formats import voc
from edgedet.data.formats.labels import Labels
from edgedet.data.splits import given_splits, hold_out
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

log = logging.getLogger(__name__)

_PROBLEMS_SHOWN = 5


def read_dataset(path: Path, images: Path | None = None) -> Dataset:
    """What cannot be read is listed in `problems`. `images` is where to look when the images lie elsewhere."""
    tree = Tree(Path(path), Path(images) if images else None)
    labels = Labels(tree)
    voc.read(labels, voc.claim(tree))
    if not labels.samples:
        raise EdgedetError(str(labels.problems[0]) if labels.problems else f"{path} holds no Pascal VOC XML files.")
    given = given_splits(labels)
    used = sorted({label for sample in labels.samples for label in sample.labels})
    return Dataset(
        path=Path(path),
        classes=distinct_classes([*labels.classes, *used]),
        samples=labels.samples,
        splits=given or hold_out(labels.samples),
        splits_given=bool(given),
        problems=labels.problems + label_problems(labels.samples, expect_images=bool(tree.images)),
    )


def holds_labels(path: Path) -> bool:
    return bool(voc.claim(Tree(path)))


def read_usable_dataset(path: Path, images: Path | None = None) -> Dataset:
    """Refuses a set with labels that cannot be read, since leaving them out would change the result unseen."""
    dataset = read_dataset(path, images)
    if blocking := [problem for problem in dataset.problems if problem.blocks]:
        raise EdgedetError(f"{_listed(blocking)}\nMend or remove {'these files' if blocking[1:] else 'this file'}.")
    if dataset.problems:
        log.warning("%s", _listed(dataset.problems))
    return dataset


def _listed(problems: list[Problem]) -> str:
    more = [f"...and {len(problems) - _PROBLEMS_SHOWN} more."] if len(problems) > _PROBLEMS_SHOWN else []
    return "\n".join([*map(str, problems[:_PROBLEMS_SHOWN]), *more])
