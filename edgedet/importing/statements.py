"""What a foreign file, or the Hugging Face settings beside it, says about how to feed it and what it finds."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from edgedet import catalog
from edgedet.data.formats.yolo_config import read_names
from edgedet.data.text import class_name, naming, number, read_json
from edgedet.errors import EdgedetError

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Normalisation:
    """The network takes (pixel - mean) / spread, for red, green and blue from 0 to 255."""

    mean: Triple = (0, 0, 0)
    spread: Triple = (1, 1, 1)


NORMALISATIONS = {
    "unit": Normalisation(spread=(255, 255, 255)),
    "imagenet": Normalisation((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "none": Normalisation(),
}
_TASKS = {"segment": "segmentation", "pose": "pose", "obb": "rotated-box", "classify": "classification"}
_LONGEST_STATEMENT = 1_000_000


@dataclass(frozen=True)
class Statements:
    classes: tuple[str, ...] | None = None
    resize: str | None = None
    normalisation: Normalisation | None = None
    size_wh: tuple[int, int] | None = None


def read_statements(proto: onnx.ModelProto, path: Path) -> Statements:
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    if (task := metadata.get("task", "detect")) != "detect":
        raise EdgedetError(f"{path} is a {_TASKS.get(task, task)} model. edgedet imports detectors of upright boxes.")
    if {"stride", "names"} <= set(metadata):
        with naming(path):
            return _from_ultralytics(metadata)
    config, processor = path.with_name("config.json"), path.with_name("preprocessor_config.json")
    if not (config.is_file() and "pixel_values" in [tensor.name for tensor in proto.graph.input]):
        return Statements()
    if not processor.is_file():
        return Statements(read_classes(config))
    with naming(processor):
        return Statements(read_classes(config), "stretch-smooth", _from_processor(read_json(processor)))


def read_classes(given: str | Path) -> tuple[str, ...]:
    """From a config.json, a data.yaml or a file of lines; or names with commas between them."""
    path = Path(given)
    if path.suffix.lower() not in (".json", ".yaml", ".yml", ".txt", ".names", ".labels"):
        return _in_order([name.strip() for name in str(given).split(",")])
    with naming(path):
        if path.suffix.lower() != ".json":
            return _in_order(read_names(path))
        content = read_json(path)
        return _in_order(content.get("id2label", content) if isinstance(content, dict) else content)


def _from_ultralytics(metadata: dict[str, str]) -> Statements:
    size = _literal(metadata.get("imgsz", "None"), "imgsz")
    is_pair = isinstance(size, list) and len(size) == 2
    return Statements(
        _in_order(_literal(metadata["names"], "names")),
        "stretch" if "RT-DETR" in metadata.get("description", "") else "letterbox",
        NORMALISATIONS["unit"],
        catalog.parse_size(f"{size[1]}x{size[0]}") if is_pair else None,
    )


def _literal(text: str, key: str) -> Any:
    try:
        return ast.literal_eval(text[:_LONGEST_STATEMENT])
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise EdgedetError(f"the '{key}' in its metadata cannot be read") from error


def _in_order(names: Any) -> tuple[str, ...]:
    """A list, or a mapping from 0 up."""
    if isinstance(names, dict):
        by_number = {str(key): name for key, name in names.items()}
        names = [by_number.get(str(place)) for place in range(len(names))]
    if not (isinstance(names, list) and names and None not in names):
        raise EdgedetError("the classes must be names in a list, or numbered from 0 with no gap")
    if len(names) > catalog.MOST_CLASSES:
        raise EdgedetError(f"there are {len(names):,} classes, and the limit is {catalog.MOST_CLASSES:,}")
    return tuple(map(class_name, names))


def _from_processor(settings: Any) -> Normalisation:
    if not isinstance(settings, dict):
        raise EdgedetError("it does not hold an image processor's settings")
    factor = number(settings.get("rescale_factor", 1 / 255), "rescale_factor") if settings.get("do_rescale", 1) else 1
    pair = []
    for key, neutral in (("image_mean", 0), ("image_std", 1)):
        values = settings.get(key) if settings.get("do_normalize", True) else [neutral] * 3
        if not (isinstance(values, list) and len(values) == 3 and factor > 0):
            raise EdgedetError(f"{key} must be three numbers, and rescale_factor above 0")
        red, green, blue = (number(value, key) / factor for value in values)
        pair.append((red, green, blue))
    return Normalisation(*pair)
