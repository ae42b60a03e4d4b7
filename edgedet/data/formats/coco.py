"""COCO instances JSON, as the COCO site, CVAT, Roboflow and converters write it."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from edgedet.data.dataset import Benchmark, CocoIds, LabelledBox, Problem, Sample
from edgedet.data.formats.labels import Labels
from edgedet.data.text import class_name, naming, number, read_head, read_json
from edgedet.data.tree import Tree, split_words, stem_of
from edgedet.errors import EdgedetError

_KEYS = re.compile(r'"(images|annotations|categories|licenses)"\s*:\s*\[')
_COCO_SITES = re.compile(r"(cocodataset|mscoco)\.org/")
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def claim(tree: Tree) -> list[Path]:
    heads = {file: read_head(file, 1 << 16).lstrip() for file in tree.with_suffix(".json")}
    files = [
        file
        for file, head in heads.items()
        # By name too, so that an empty or cut-off file is reported and not passed over.
        if (head[:1] == "{" and _KEYS.search(head) and not _is_class_list(file))
        or (head[:1] != "[" and re.match(r"instances_|_annotations\.coco", file.name.lower()))
    ]
    return [file for file in files if not file.name.lower().startswith(_OTHER_TASKS)] or files


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            samples = _read_file(labels, file, read_json(file))
            labels.samples += samples
            for split in split_words(file)[:1]:
                labels.splits[split] += samples


def identifier(value: Any) -> int | str:
    """Ids are labels, not places: they may be sparse, huge, or written as text."""
    text = str(value).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 40 else text


def to_xyxy(bbox: Any) -> list[float]:
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise EdgedetError("bbox must be [x, y, width, height]")
    left, top, width, height = (number(value, "a bbox value") for value in bbox)
    return [left, top, left + width, top + height]


def _is_class_list(file: Path) -> bool:
    return file.name.lower() == "notes.json"  # Label Studio writes one beside YOLO labels


def _read_file(labels: Labels, file: Path, content: dict[str, Any]) -> list[Sample]:
    categories = {identifier(each["id"]): class_name(each["name"]) for each in content["categories"]}
    images = {identifier(each["id"]): each for each in content["images"]}
    if len(images) < len(content["images"]) or len(categories) < len(content["categories"]):
        raise EdgedetError("two images, or two categories, have one id, so it is unclear which a box belongs to")
    objects = defaultdict(list)
    for count, annotation in enumerate(content.get("annotations", []), 1):
        with naming(f"annotation {count}"):
            objects[identifier(annotation["image_id"])].append(_object(annotation, categories))
    for image_id in objects.keys() - images.keys():
        labels.problems.append(Problem(file, f"boxes for image id {image_id}, which it does not list, are left out"))
    used = {box.label for boxes in objects.values() for box in boxes}
    parents = {each.get("supercategory") for each in content["categories"] if each.get("supercategory") != each["name"]}
    labels.classes += [name for name in categories.values() if name in used or name not in parents]
    samples, is_coco_itself = [], re.search(r"COCO 20\d\d Dataset", str(content.get("info")))
    for image_id in sorted(images, key=lambda key: (isinstance(key, str), key)):  # the order COCO breaks ties in
        entry = images[image_id]
        name = entry.get("file_name") or entry["coco_url"]
        image = labels.image(file, name, stated_wh=(entry.get("width"), entry.get("height")))
        samples.append(Sample.of(stem_of(name), file, image, objects[image_id], CocoIds(image_id, categories)))
        if is_coco_itself or _COCO_SITES.search(str(entry.get("coco_url"))):
            samples[-1].benchmark = Benchmark.COCO
    return samples


def _object(annotation: dict[str, Any], categories: dict[int | str, str]) -> LabelledBox:
    category = identifier(annotation["category_id"])
    if category not in categories:
        raise EdgedetError(f"category_id {category} is not among the categories")
    box = LabelledBox(
        categories[category], to_xyxy(annotation.get("bbox")), crowd=annotation.get("iscrowd") in (1, "1")
    )
    return box._replace(area=number(annotation["area"], "area")) if annotation.get("area") else box
