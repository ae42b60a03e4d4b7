"""YOLO and Darknet: one text file per image, each row a class number and a box as fractions of the image."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from edgedet.data.dataset import LabelledBox, Problem, Sample
from edgedet.data.formats import yolo_config
from edgedet.data.formats.labels import Labels, enclosing
from edgedet.data.formats.rows import claim_by_rows, is_number, read_rows
from edgedet.data.text import number
from edgedet.data.tree import Tree, place_of
from edgedet.errors import EdgedetError

_NOMINAL_WH = (1000, 1000)  # for labels whose image is missing, which are only counted
_LARGEST_FRACTION = 2


def claim(tree: Tree) -> list[Path]:
    return claim_by_rows(tree, lambda row: len(row) >= 5 and all(map(is_number, row)))


def read(labels: Labels, files: list[Path]) -> None:
    config = yolo_config.read_config(labels)
    labels.classes += config.names.values()
    for file in files:
        with labels.reading(file):
            image = labels.image(file, file.stem)
            objects = list(read_rows(file, partial(_object, size_wh=image.size_wh or _NOMINAL_WH, config=config)))
            labels.samples.append(Sample.of(file.stem, file, image, objects))
    if not labels.tree.images:
        cause = "YOLO boxes are fractions of their images, and none was found; name their folder with --images"
        labels.problems.append(Problem(labels.tree.path, cause, blocks=True))
    _add_backgrounds(labels, files)
    yolo_config.assign_splits(labels, config)


def _add_backgrounds(labels: Labels, files: Sequence[Path]) -> None:
    """In YOLO, an image whose label file would lie among the others, and is not there, shows no object."""
    folders = {place_of(folder, "") for folder in {file.parent for file in files}}
    written = {place_of(file.parent, file.stem) for file in files}
    for image in labels.images_without_labels():
        if place_of(image.parent, "") in folders and place_of(image.parent, image.stem) not in written:
            labels.samples.append(Sample.of(image.stem, image, labels.measured(image), []))
            labels.problems.append(Problem(image, "it has no label file, so it counts as showing no object"))


def _object(row: list[str], size_wh: tuple[int, int], config: yolo_config.Config) -> LabelledBox:
    if len(row) < 5:
        raise EdgedetError(f"YOLO has a class and 4 numbers with spaces between, and this has {len(row)} fields")
    class_id, values = number(row[0], "the class"), [number(value, "a value") for value in row[1:]]
    if class_id < 0 or not class_id.is_integer() or (config.names and class_id not in config.names):
        known = f"{config.names_file} names {len(config.names)}" if config.names else "they are whole numbers"
        raise EdgedetError(f"there is no class {row[0]}; {known}, counted from 0")
    if len(values) <= 5 or config.has_keypoints:  # a fifth value is a confidence
        x, y, width, height = values[:4]
        fractions = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    else:
        fractions = enclosing(values)
    if max(map(abs, fractions)) > _LARGEST_FRACTION:
        raise EdgedetError(f"{' '.join(row[1:5])} look like pixels, where YOLO has fractions of the image from 0 to 1")
    xyxy = [fraction * side for fraction, side in zip(fractions, size_wh * 2, strict=True)]
    return LabelledBox(config.names.get(int(class_id), str(int(class_id))), xyxy)
