"""Label Studio's JSON and JSON-MIN exports: a list of tasks, with shapes in percent of the image."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from edgedet.data.dataset import LabelledBox
from edgedet.data.formats import shapes
from edgedet.data.formats.createml import is_createml
from edgedet.data.formats.labels import Labels, NoBoxError
from edgedet.data.formats.masks import label_studio_runs
from edgedet.data.images import is_image
from edgedet.data.text import class_name, naming, number, read_json
from edgedet.data.tree import Tree
from edgedet.errors import EdgedetError

Region = dict[str, Any]

_KEYS = re.compile(r'"(annotations|completions|original_width|(rectangle|polygon|ellipse|brush|keypoint)labels)"\s*:')
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "rle", "sequence", "vertices")


def claim(tree: Tree) -> list[Path]:
    heads = {file: tree.head(file) for file in tree.with_suffix(".json") if not tree.has_image_in_place(file)}
    return [file for file, head in heads.items() if head[:1] == "[" and _KEYS.search(head) and not is_createml(head)]


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            for count, task in enumerate(read_json(file), 1):
                with naming(f"task {count}"):
                    _read_task(labels, file, task)


def _read_task(labels: Labels, file: Path, task: dict[str, Any]) -> None:
    name, results = _image_name(task.get("data", task)), _results(labels, file, task)
    if results is None:
        labels.report(file, "a task was skipped or never labelled, so it is left out", name)
        return
    regions = [each for each in results if _is_region(each)]
    labels.skip("answers about whole images", file, len(results) - len(regions))
    if any(region.get("item_index") for region in regions):
        raise EdgedetError("it labels several images; export one image to a task")
    if any(region.get("image_rotation") for region in regions):
        labels.report(file, "the image was turned while it was labelled; check that the boxes fit", name)
    stated = next(
        ((each["original_width"], each["original_height"]) for each in regions if "original_width" in each), ()
    )
    image = labels.image(file, name, _UPLOAD_PREFIX.sub("", Path(name).name), stated_wh=stated)
    width, height = image.size_wh or [number(side, "the original size") for side in stated] or shapes.NOMINAL_WH
    to_box = partial(_box, x_scale=width / 100, y_scale=height / 100)
    labels.add(file, image.path.name if image.path else name, image, enumerate(_labelled(regions), 1), to_box)


def _image_name(data: dict[str, Any]) -> str:
    # Local files are served as /data/local-files/?d=PATH; other queries are signatures.
    names = {
        key: unquote(value.rpartition("?d=")[2].partition("?")[0])
        for key, value in data.items()
        if isinstance(value, str)
    }
    if name := names.get("image") or next((name for name in names.values() if is_image(Path(name))), None):
        return name
    raise EdgedetError("it names no image")


def _results(labels: Labels, file: Path, task: dict[str, Any]) -> list[Region] | None:
    """Those of the annotation marked as ground truth, or else of the latest."""
    if "data" not in task:  # JSON-MIN
        return [each for value in task.values() if isinstance(value, list) for each in value if isinstance(each, dict)]
    done = [each for each in task.get("annotations") or task.get("completions") or [] if not each.get("was_cancelled")]
    labels.skip("other annotations of a task", file, len(done[1:]) + len(task.get("predictions") or []))
    if not done:
        return None
    chosen = max(reversed(done), key=lambda each: bool(each.get("ground_truth")))
    return [{**result, **result.get("value", {})} for result in chosen["result"]]


def _is_region(result: Region) -> bool:
    return any(key in _GEOMETRY or key.endswith("labels") for key in result)


def _labelled(results: list[Region]) -> Iterator[tuple[Region, object]]:
    """Each region with each of its labels, or with None. A shape and its labels may be separate results."""
    regions: dict[str, list[Region]] = {}
    for result in results:
        regions.setdefault(repr([result.get(key) for key in ("id", *_GEOMETRY)]), []).append(result)
    for parts in regions.values():
        names = [name for part in parts for key in part if key.endswith("labels") for name in part[key]]
        for name in names or [name for part in parts for name in part.get("choices", [])] or [None]:
            yield parts[0], name


def _box(labelled: tuple[Region, object], x_scale: float, y_scale: float) -> LabelledBox:
    region, name = labelled

    def pair(x_key: str, y_key: str) -> tuple[float, float]:
        return number(region.get(x_key), x_key) * x_scale, number(region.get(y_key), y_key) * y_scale

    degrees = number(region.get("rotation") or 0, "rotation")
    if name is None:
        raise NoBoxError("a shape has no label")
    if "points" in region:
        percent = shapes.enclosing(value for x, y in region["points"] for value in (x, y))
        xyxy = [value * scale for value, scale in zip(percent, (x_scale, y_scale) * 2, strict=True)]
    elif "rle" in region:
        width = number(region.get("original_width", round(100 * x_scale)), "original_width")
        xyxy = shapes.around_runs(label_studio_runs(region["rle"]), width)
    elif "radiusX" in region:
        xyxy = shapes.ellipse(*pair("x", "y"), *pair("radiusX", "radiusY"), degrees)
    elif "height" in region:
        (x, y), (width, height) = pair("x", "y"), pair("width", "height")
        xyxy = shapes.enclosing(shapes.turned([x, y, x + width, y + height], degrees, (x, y)))
    else:
        raise NoBoxError(f"a {region.get('type', 'keypoint')} shape has no box")
    return LabelledBox(class_name(name), xyxy)
