"""Pascal VOC XML, one file per image, as the devkit, LabelImg, CVAT and Roboflow write it."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from edgedet.data.dataset import LabelledBox, Sample
from edgedet.data.formats.labels import Labels
from edgedet.data.text import naming, number, read_head, read_xml
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError


def claim(tree: Tree) -> list[Path]:
    """Every XML file of each folder that has a VOC file, so that a broken one is reported."""
    files, folders = tree.with_suffix(".xml"), set()
    for file in files:
        if file.parent not in folders and re.search(r"<annotation[\s>/]", read_head(file)):
            folders.add(file.parent)
    return [file for file in files if file.parent in folders]


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            root = read_xml(file)
            if root.tag != "annotation":
                raise EdgedetError(f"its root is <{root.tag}>, where Pascal VOC has <annotation>")
            objects = []
            for count, element in enumerate(root.findall("object"), 1):
                with naming(f"object {count}"):
                    objects.append(_object(element))
            # The file's own name comes first: tools rename both files and leave <filename> as it was.
            names = (file.stem, (root.findtext("filename") or "").strip())
            image = labels.image(file, *names, stated_wh=(root.findtext("size/width"), root.findtext("size/height")))
            labels.samples.append(Sample.of(file.stem, file, image, objects))


def from_inclusive(left: float, top: float, right: float, bottom: float) -> tuple[float, float, float, float]:
    """VOC counts pixels from 1 and includes both ends. A file that counts from 0 is a pixel out, and clipped."""
    return left - 1, top - 1, right, bottom


def _object(element: Element) -> LabelledBox:
    name = (element.findtext("name") or "").strip()
    if not name:
        raise EdgedetError("it has no <name>")
    # Only the object's own <bndbox>: a person's <part> elements have theirs.
    corners = [number(element.findtext(f"bndbox/{tag}"), f"<{tag}>") for tag in ("xmin", "ymin", "xmax", "ymax")]
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "1.0", "true", "yes")
    return LabelledBox(name, from_inclusive(*corners), difficult)
