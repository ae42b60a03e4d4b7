"""COCO instances JSON, as the COCO site, CVAT, Roboflow and converters write it."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from edgedet.data.dataset import Benchmark, CocoIds, LabelledBox
from edgedet.data.formats import shapes
from edgedet.data.formats.labels import Labels, NoBoxError
from edgedet.data.formats.masks import coco_runs
from edgedet.data.text import class_name, is_true, number, read_json
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

_KEYS = re.compile(r'"(images|annotations|categories|licenses)"\s*:\s*\[', re.IGNORECASE)
_USUAL_NAMES = re.compile(r"instances_|_annotations\.coco")
_COCO_SITES = re.compile(r"(cocodataset|mscoco)\.org/")
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
_FULL_TURN = 2 * math.pi + 0.01
_DETECTRON_CORNERS = 0


def claim(tree: Tree) -> list[Path]:
    files = [file for file in tree.with_suffix(".json") if _is_coco(file.name.lower(), tree.head(file))]
    return [file for file in files if not file.name.lower().startswith(_OTHER_TASKS)] or files


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            _read_file(labels, file, {key.lower(): value for key, value in read_json(file).items()})


def identifier(value: Any) -> int | str:
    """Ids are labels, not places: they may be sparse, huge, or written as text."""
    if type(value) is int:
        return value
    text = str(value).strip().removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 40 else text


def _is_coco(name: str, head: str) -> bool:
    if name == "notes.json":  # Label Studio's list of classes for YOLO labels
        return False
    # By name too, so that an empty or cut-off file is reported and not passed over.
    return bool((head[:1] == "{" and _KEYS.search(head)) or (head[:1] != "[" and _USUAL_NAMES.match(name)))


def _read_file(labels: Labels, file: Path, content: dict[str, Any]) -> None:
    categories = {identifier(each["id"]): class_name(each["name"]) for each in content["categories"]}
    images = {identifier(each["id"]): each for each in content["images"]}
    if len(images) < len(content["images"]) or len(categories) < len(content["categories"]):
        raise EdgedetError("two images, or two categories, have one id, so it is unclear which a box belongs to")
    annotations, by_image = _annotations(labels, file, content), defaultdict(list)
    for count, annotation in enumerate(annotations, 1):
        if (image_id := identifier(annotation["image_id"])) not in images:
            detail = f"annotation {count}, image id {image_id}"
            labels.report(file, "a box is for an image that the file does not list, so it is left out", detail)
        by_image[image_id].append((count, annotation))
    labels.skip("sets of keypoints", file, sum("bbox" in each and bool(each.get("keypoints")) for each in annotations))
    to_box = partial(_box, categories=categories, layout=_fifth_number(labels, file, annotations))
    is_coco_itself, used = re.search(r"COCO 20\d\d Dataset", str(content.get("info"))), set[str]()
    for image_id in sorted(images, key=lambda key: (isinstance(key, str), key)):  # the order COCO breaks ties in
        entry = images[image_id]
        name = (entry.get("file_name") or entry.get("filename") or entry.get("coco_url") or entry["file_name"]).strip()
        image = labels.image(file, name, stated_wh=(entry.get("width"), entry.get("height")))
        sample = labels.add(file, name, image, by_image[image_id], to_box, unit="annotation")
        sample.coco = CocoIds(image_id, categories)
        if is_coco_itself or _COCO_SITES.search(str(entry.get("coco_url"))):
            sample.benchmark = Benchmark.COCO
        used.update(sample.labels)
    parents = {each.get("supercategory") for each in content["categories"] if each.get("supercategory") != each["name"]}
    labels.classes += [name for name in categories.values() if name in used or name not in parents]


def _annotations(labels: Labels, file: Path, content: dict[str, Any]) -> list[dict[str, Any]]:
    """They are told by what they hold, so that a misspelt key loses none."""
    if proper := content.get("annotations"):
        proper = [*proper]
    for key, value in content.items():
        first = value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}
        if key not in ("annotations", "images") and first.keys() & {"image_id", "bbox", "segmentation"}:
            outcome = "is left out" if proper else "was read in its place"
            labels.report(file, f"a list of boxes is not named 'annotations', and {outcome}", f"it is named '{key}'")
            proper = proper or value
    return proper or []


def _fifth_number(labels: Labels, file: Path, annotations: Sequence[dict[str, Any]]) -> str:
    """What the last of five numbers in a bbox is."""
    boxes = (each.get("bbox") for each in annotations)
    fifths = [number(bbox[4], "a bbox value") for bbox in boxes if isinstance(bbox, list) and len(bbox) == 5]
    if not fifths or labels.layout in ("degrees", "radians", "ignore-extra"):
        return labels.layout or ""
    within_a_turn = max(map(abs, fifths)) <= _FULL_TURN
    if all(0 < value <= 1 for value in fifths) or (
        within_a_turn and any(fifths) and all(map(float.is_integer, fifths))
    ):
        choices = "radians or degrees for a box turned about its centre, or ignore-extra"
        labels.ask_layout(file, "the fifth number of a bbox could be an angle, a score or an id", choices)
        return "ignore-extra"
    unit = "radians" if within_a_turn else "degrees"
    cause = f"each bbox of five numbers was read as centre x, centre y, width, height and an angle in {unit}"
    labels.report(file, f"{cause}; --label-layout confirms or changes that")
    return unit


def _box(annotation: dict[str, Any], categories: dict[int | str, str], layout: str) -> LabelledBox:
    category = identifier(annotation["category_id"])
    if category not in categories:
        raise EdgedetError(f"category_id {category} is not among the categories")
    bbox, outline = annotation.get("bbox"), annotation.get("segmentation")
    if outline and not any(bbox or ()):
        xyxy: Sequence[float] = _around_outline(outline)
    elif not bbox and annotation.keys() & {"keypoints", "caption"}:
        raise NoBoxError("an annotation has only keypoints or a caption, and no box")
    else:
        xyxy = _from_bbox(annotation, layout)
    area = number(annotation["area"], "area") if annotation.get("area") else math.nan
    flags = (is_true(annotation.get(key)) for key in ("difficult", "iscrowd"))
    return LabelledBox(categories[category], xyxy, next(flags), next(flags), area)


def _from_bbox(annotation: dict[str, Any], layout: str) -> Sequence[float]:
    bbox = annotation.get("bbox")
    if not isinstance(bbox, list) or len(bbox) not in (4, 5):
        raise EdgedetError(f"it needs a bbox of [x, y, width, height], and has the keys {', '.join(annotation)[:200]}")
    x, y, width, height, *fifth = (number(value, "a bbox value") for value in bbox)
    if fifth and layout != "ignore-extra":
        return shapes.centred(x, y, width, height, fifth[0] if layout == "radians" else math.radians(fifth[0]))
    if annotation.get("bbox_mode") == _DETECTRON_CORNERS:
        return [x, y, width, height]
    attributes = annotation.get("attributes")  # where CVAT puts a box's rotation
    degrees = number(attributes.get("rotation", 0), "rotation") if isinstance(attributes, dict) else 0
    return shapes.turned([x, y, x + width, y + height], degrees)


def _around_outline(outline: Any) -> list[float]:
    if isinstance(outline, dict):  # a mask, column by column
        counts = outline["counts"]
        runs = coco_runs(counts) if isinstance(counts, str) else counts
        top, left, bottom, right = shapes.around_runs(runs, number(outline["size"][0], "the mask's height"))
        return [left, top, right, bottom]
    polygons = outline if isinstance(outline[0], list) else [outline]
    return shapes.enclosing(edge for polygon in polygons for edge in shapes.enclosing(polygon))
