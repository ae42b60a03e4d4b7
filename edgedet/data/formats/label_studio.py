"""Label Studio's JSON and JSON-MIN exports: a list of tasks, with boxes in percent of the image."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from edgedet.data.dataset import LabelledBox, Problem, Sample
from edgedet.data.formats.labels import Labels, enclosing, turned
from edgedet.data.images import is_image
from edgedet.data.text import naming, number, read_head, read_json
from edgedet.data.tree import Tree, stem_of
from edgedet.errors import EdgedetError

_KEYS = re.compile(r'"(annotations|completions|rectanglelabels|polygonlabels)"\s*:')
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def claim(tree: Tree) -> list[Path]:
    heads = {file: read_head(file, 1 << 16).lstrip() for file in tree.with_suffix(".json")}
    return [file for file, head in heads.items() if head[:1] == "[" and _KEYS.search(head)]


def read(labels: Labels, files: list[Path]) -> None:
    for file in files:
        with labels.reading(file):
            for count, task in enumerate(read_json(file), 1):
                with naming(f"task {count}"):
                    _read_task(labels, file, task)


def _read_task(labels: Labels, file: Path, task: dict[str, Any]) -> None:
    name, regions = _image_name(task.get("data", task)), _regions(task)
    if regions is None:
        labels.problems.append(Problem(file, f"'{name}' was skipped or never labelled, so it is left out"))
        return
    stated = next(((each.get("original_width"), each.get("original_height")) for each in regions), ())
    image = labels.image(file, name, _UPLOAD_PREFIX.sub("", Path(name).name), stated_wh=stated)
    width, height = image.size_wh or [number(side, "the original size") for side in stated] or (0, 0)
    objects = [box for region in regions for box in _objects(region, width / 100, height / 100)]
    labels.samples.append(Sample.of(image.path.stem if image.path else stem_of(name), file, image, objects))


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


def _regions(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The shapes of the annotation marked as ground truth, or else of the latest."""
    if "data" not in task:  # JSON-MIN
        shapes = [
            shape for value in task.values() if isinstance(value, list) for shape in value if isinstance(shape, dict)
        ]
    elif done := [
        each for each in task.get("annotations") or task.get("completions") or [] if not each.get("was_cancelled")
    ]:
        chosen = max(reversed(done), key=lambda each: bool(each.get("ground_truth")))
        shapes = [{**result, **result.get("value", {})} for result in chosen["result"]]
    else:
        return None
    return [shape for shape in shapes if shape.keys() & {"rectanglelabels", "polygonlabels", "labels"}]


def _objects(region: dict[str, Any], x_scale: float, y_scale: float) -> list[LabelledBox]:
    if "points" in region:
        xyxy: Any = enclosing(
            [
                number(value, "a point") * scale
                for point in region["points"]
                for value, scale in zip(point, (x_scale, y_scale), strict=False)
            ]
        )
    else:
        x, y, width, height = (number(region.get(key), key) for key in ("x", "y", "width", "height"))
        upright = [x * x_scale, y * y_scale, (x + width) * x_scale, (y + height) * y_scale]
        xyxy = turned(upright, number(region.get("rotation", 0), "rotation"), upright[:2])
    names = region.get("rectanglelabels") or region.get("polygonlabels") or region.get("labels") or []
    return [LabelledBox(name.strip(), xyxy) for name in names]
