"""CVAT for images 1.1: one XML file for all images."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from edgedet.data.dataset import LabelledBox, split_key
from edgedet.data.formats import shapes
from edgedet.data.formats.labels import Labels, NoBoxError
from edgedet.data.text import class_name, is_true, number, read_xml
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError


def claim(tree: Tree) -> list[Path]:
    """A file beside an image of its own name is VOC's, and is not opened here."""
    files = (file for file in tree.with_suffix(".xml") if not tree.has_image_in_place(file) or len(tree.images) == 1)
    return [file for file in files if "<annotations" in tree.head(file).lower()]


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            root = read_xml(file)
            if root.find("track") is not None:
                raise EdgedetError("it holds video tracks; export it as 'CVAT for images' instead")
            for label in root.iterfind("meta//labels/label"):
                if label.find("parent") is None:  # not a skeleton's joint
                    labels.classes.append(class_name(label.findtext("name")))
            for element in root:
                if element.tag == "image":
                    _read_image(labels, file, element)
                elif element.tag not in ("version", "meta"):
                    labels.report(file, "an element is not one of CVAT's, so it is left out", f"<{element.tag}>")


def _read_image(labels: Labels, file: Path, element: Element) -> None:
    name, subset = element.attrib["name"], element.get("subset") or "default"
    image = labels.image(file, f"{subset}/{name}", name, stated_wh=(element.get("width"), element.get("height")))
    labels.skip("tags of whole images", file, len(element.findall("tag")))
    sample = labels.add(file, name, image, enumerate((each for each in element if each.tag != "tag"), 1), _box)
    if split_key(subset) != "default":
        labels.splits[split_key(subset)].append(sample)


def _box(shape: Element) -> LabelledBox:
    def values(*keys: str) -> list[float]:
        return [number(shape.get(key), key) for key in keys]

    degrees = number(shape.get("rotation", 0), "rotation")
    match shape.tag:
        case "box":
            xyxy = shapes.turned(values("xtl", "ytl", "xbr", "ybr"), degrees)
        case "polygon":
            xyxy = shapes.enclosing(re.split("[,;]", shape.attrib["points"].strip("; ")))
        case "ellipse":
            x, y, x_radius, y_radius = values("cx", "cy", "rx", "ry")
            xyxy = shapes.ellipse(x, y, x_radius, y_radius, degrees)
        case "mask":
            left, top, width = values("left", "top", "width")
            inside = shapes.around_runs(shape.attrib["rle"].split(","), width)
            xyxy = [edge + shift for edge, shift in zip(inside, (left, top) * 2, strict=True)]
        case "cuboid":
            corners = (f"{corner}{face}" for corner in ("tl", "bl", "tr", "br") for face in "12")
            xyxy = shapes.enclosing(values(*(axis + corner for corner in corners for axis in "xy")))
        case _:
            raise NoBoxError(f"a <{shape.tag}> shape has no box")
    difficult = is_true(shape.findtext("attribute[@name='difficult']"))
    return LabelledBox(class_name(shape.get("label")), xyxy, difficult)
