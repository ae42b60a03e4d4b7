"""Apple's Create ML JSON: a list of images, each with boxes given by their centre and size in pixels."""

import re
from pathlib import Path
from typing import Any

from edgedet.data.dataset import LabelledBox
from edgedet.data.formats import shapes
from edgedet.data.formats.labels import Labels
from edgedet.data.text import class_name, naming, number, read_json
from edgedet.data.tree import Tree

_BOXES = re.compile(r'"annotations?"\s*:\s*\[', re.IGNORECASE)
_LABEL_STUDIO = re.compile(r'"(result|data)"\s*:', re.IGNORECASE)


def is_createml(head: str) -> bool:
    return head[:1] == "[" and bool(_BOXES.search(head)) and not _LABEL_STUDIO.search(head)


def claim(tree: Tree) -> list[Path]:
    return [file for file in tree.with_suffix(".json") if is_createml(tree.head(file))]


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            for count, entry in enumerate(read_json(file, lower_keys=True), 1):
                with naming(f"image {count}"):
                    name = (entry.get("imagefilename") or entry["image"]).strip()
                    found = entry["annotation"] if "annotation" in entry else entry["annotations"]
                    labels.add(file, name, labels.image(file, name), enumerate(found, 1), _box)


def _box(annotation: dict[str, Any]) -> LabelledBox:
    values = (number(annotation["coordinates"].get(key), key) for key in ("x", "y", "width", "height"))
    return LabelledBox(class_name(annotation["label"]), shapes.centred(*values))
