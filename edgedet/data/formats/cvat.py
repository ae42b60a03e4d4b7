"""CVAT for images 1.1: one XML file for all images."""

from pathlib import Path
from xml.etree.ElementTree import Element

from edgedet.data.dataset import LabelledBox, Sample, split_key
from edgedet.data.formats.labels import Labels, enclosing, turned
from edgedet.data.text import naming, number, read_head, read_xml
from edgedet.data.tree import Tree, stem_of
from edgedet.errors import EdgedetError


def claim(tree: Tree) -> list[Path]:
    return [file for file in tree.with_suffix(".xml") if "<annotations" in read_head(file)]


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            root = read_xml(file)
            if root.find("track") is not None:
                raise EdgedetError("it holds video tracks; export it as 'CVAT for images' instead")
            labels.classes += [(name.text or "").strip() for name in root.iterfind("meta//labels/label/name")]
            for element in root.iterfind("image"):
                name, subset = element.attrib["name"], split_key(element.get("subset") or "default")
                with naming(name):
                    objects = [_object(shape) for shape in element if shape.tag in ("box", "polygon")]
                image = labels.image(
                    file,
                    f"{element.get('subset', '.')}/{name}",
                    name,
                    stated_wh=(element.get("width"), element.get("height")),
                )
                labels.samples.append(Sample.of(stem_of(name), file, image, objects))
                if subset != "default":
                    labels.splits[subset].append(labels.samples[-1])


def _object(shape: Element) -> LabelledBox:
    label = shape.attrib["label"].strip()
    difficult = (shape.findtext("attribute[@name='difficult']") or "").lower() in ("1", "true")
    if shape.tag == "polygon":
        points = [number(value, "a point") for value in shape.attrib["points"].replace(";", ",").split(",")]
        return LabelledBox(label, enclosing(points), difficult)
    left, top, right, bottom = xyxy = [number(shape.get(key), key) for key in ("xtl", "ytl", "xbr", "ybr")]
    degrees = number(shape.get("rotation", 0), "rotation")
    return LabelledBox(label, turned(xyxy, degrees, ((left + right) / 2, (top + bottom) / 2)), difficult)
