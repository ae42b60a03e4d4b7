"""labelme's JSON: one file per image, with shapes in pixels."""

import math
import re
from pathlib import Path
from typing import Any

from edgedet.data.dataset import LabelledBox
from edgedet.data.formats import shapes
from edgedet.data.formats.labels import Labels, NoBoxError
from edgedet.data.text import class_name, is_true, number, read_json
from edgedet.data.tree import Tree

_KEYS = re.compile(r'"(shapes"\s*:\s*\[|imagePath"|imageData")', re.IGNORECASE)
_OUTLINES = ("rectangle", "polygon", "mask", "oriented_rectangle", "rotation")  # a mask's points are its corners


def claim(tree: Tree) -> list[Path]:
    """Every JSON file named like an image in each folder that has a labelme file, so that a broken one is reported."""
    found, folders = [], set()
    for file in tree.with_suffix(".json"):
        known = file.parent in folders and tree.has_image(file.stem)
        if known or (tree.head(file)[:1] == "{" and _KEYS.search(tree.head(file))):
            found.append(file)
            folders.add(file.parent)
    return found


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            content = read_json(file, lower_keys=True)
            stated = (content.get("imagewidth"), content.get("imageheight"))
            image = labels.image(file, file.stem, content.get("imagepath"), stated_wh=stated)
            labels.add(file, file.stem, image, enumerate(_joined(content["shapes"]), 1), _box)


def _kind(shape: dict[str, Any]) -> str:
    return (shape.get("shape_type") or "polygon").strip().lower()


def _joined(found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Polygons of one label and one group are the pieces of one object."""
    objects: dict[object, dict[str, Any]] = {}
    for place, shape in enumerate(found):
        is_piece = _kind(shape) == "polygon" and shape.get("group_id") not in (None, "")
        key = (shape["label"], shape["group_id"]) if is_piece else place
        if objects.setdefault(key, shape) is not shape:
            objects[key]["points"] += shape["points"]
    return list(objects.values())


def _box(shape: dict[str, Any]) -> LabelledBox:
    if _kind(shape) not in (*_OUTLINES, "circle"):
        raise NoBoxError(f"a {_kind(shape)} shape has no box")
    points = [(number(x, "a point"), number(y, "a point")) for x, y in shape["points"]]
    if _kind(shape) == "circle":
        centre, rim = points
        xyxy = shapes.ellipse(*centre, math.dist(centre, rim), math.dist(centre, rim))
    else:
        xyxy = shapes.enclosing(value for point in points for value in point)
    difficult = is_true(shape.get("difficult")) or is_true((shape.get("flags") or {}).get("difficult"))
    return LabelledBox(class_name(shape["label"]), xyxy, difficult)
