"""Pascal VOC XML, one file per image, as the devkit, LabelImg, roLabelImg, CVAT and Roboflow write it."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from edgedet.data.dataset import LabelledBox
from edgedet.data.formats import shapes
from edgedet.data.formats.labels import Labels
from edgedet.data.text import is_true, number, read_xml
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

_ROOT = re.compile(r"<annotation[\s>/]", re.IGNORECASE)
_SHAPES = ("robndbox", "bndbox", "polygon")
_POINT_TAG = re.compile(r"[xy]\d*")


def claim(tree: Tree) -> list[Path]:
    """Every XML file of each folder that has a VOC file, so that a broken one is reported."""
    folders = (files for files in tree.by_folder(".xml") if any(_ROOT.search(tree.head(file)) for file in files))
    return [file for files in folders for file in files]


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            root = read_xml(file)
            if root.tag != "annotation":
                raise EdgedetError(f"its root is <{root.tag}>, where Pascal VOC has <annotation>")
            objects = [(each, shape) for each in root.iter("object") for shape in _shapes_of(each)]
            parts = sum(1 for _ in root.iter("part"))
            labels.skip("parts of objects", file, parts)
            if sum(1 for _ in root.iter("bndbox")) > parts + sum(
                len(each.findall("bndbox")) for each in root.iter("object")
            ):
                raise EdgedetError("it has a <bndbox> that is not directly inside an <object>")
            # The file's own name comes first: tools rename both files and leave <filename> as it was.
            stem, size = file.stem, root.find("size")
            stated = () if size is None else (size.findtext("width"), size.findtext("height"))
            image = labels.image(file, stem, (root.findtext("filename") or "").strip(), stated_wh=stated)
            labels.add(file, stem, image, enumerate(objects, 1), _box, unit="object", inclusive=True)


def from_inclusive(left: float, top: float, right: float, bottom: float) -> tuple[float, float, float, float]:
    """VOC counts pixels from 1 and includes both ends. A file that counts from 0 is a pixel out, and clipped."""
    return left - 1, top - 1, right, bottom


def _shapes_of(element: Element) -> list[Element]:
    """Tools that write two kinds of shape in one object mean the same thing by both."""
    return next(filter(None, map(element.findall, _SHAPES)), [Element("")])


def _box(found: tuple[Element, Element]) -> LabelledBox:
    element, shape = found
    if not (name := (element.findtext("name") or "").strip()):
        raise EdgedetError("it has no <name>")
    if not shape.tag:
        raise EdgedetError("it has no <bndbox>, <robndbox> or <polygon>")
    if shape.tag == "robndbox":
        left, top, right, bottom = shapes.centred(*_numbers(shape, "cx", "cy", "w", "h", "angle"))
        xyxy = [min(left + 1, right), min(top + 1, bottom), right, bottom]  # its centre and sides count from 0
    elif shape.find("xmin") is None and (points := [e.text for e in shape.iter() if _POINT_TAG.fullmatch(e.tag)])[4:]:
        xyxy = shapes.enclosing(points)
    else:
        xyxy = [*shapes.turned(_numbers(shape, "xmin", "ymin", "xmax", "ymax"), _cvat_rotation(element))]
        if len(shape) > 4 and any(
            number(shape.findtext(tag, "0"), f"<{tag}>") for tag in ("angle", "rotation", "theta")
        ):
            raise EdgedetError("its <bndbox> has an angle of unknown unit; save it as roLabelImg's <robndbox>")
    return LabelledBox(name, xyxy, is_true(element.findtext("difficult")))


def _numbers(shape: Element, *tags: str) -> list[float]:
    return [number(shape.findtext(tag), f"<{tag}>") for tag in tags]


def _cvat_rotation(element: Element) -> float:
    named = (each for each in element.iter("attribute") if each.findtext("name") == "rotation")
    return next((number(each.findtext("value"), "the rotation") for each in named), 0)
