"""What a foreign file, or the Hugging Face settings beside it, says about how to feed it and what it finds."""

import ast
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx

from edgedet import catalog
from edgedet.arguments import PathLike, as_list
from edgedet.data.formats.yolo_config import read_names
from edgedet.data.text import class_name, naming, number, read_json
from edgedet.errors import EdgedetError
from edgedet.importing.normalisation import NORMALISATIONS, Normalisation

_PROCESSOR = "preprocessor_config.json"
_RF_DETR_KEY = "rfdetr_inference"
_TASKS = {
    "segment": "segmentation",
    "pose": "pose",
    "keypoints": "pose",
    "obb": "rotated-box",
    "classify": "classification",
}
_LONGEST_STATEMENT = 1_000_000


@dataclass(frozen=True)
class Statements:
    classes: tuple[str, ...] | None = None
    resize: str | None = None
    normalisation: Normalisation | None = None
    size_wh: tuple[int, int] | None = None
    layouts: tuple[str, ...] = ()
    """Those that the file's tool writes. The outputs' shapes tell them apart."""
    variant: str | None = None
    outputs: tuple[str, ...] = ()
    """The names of the outputs to read, in the layout's order."""
    keeps_nms: bool = False
    """Whether the graph's NMS does what edgedet's cannot."""


def read_statements(proto: onnx.ModelProto, path: Path) -> Statements:
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    with naming(path):
        if _RF_DETR_KEY in metadata:
            return _from_rf_detr(metadata[_RF_DETR_KEY])
        _require_detector(metadata.get("task", "detect"))
        if {"stride", "names"} <= set(metadata):
            return _from_ultralytics(metadata)
    # Hugging Face repositories keep their ONNX files either beside the settings or in a folder below them.
    parent = path.absolute().parent
    folders = [path.parent, parent.parent] if parent.name == "onnx" else [path.parent]
    folder = next((each for each in folders if (each / "config.json").is_file()), None)
    if not (folder and "pixel_values" in [tensor.name for tensor in proto.graph.input]):
        return Statements()
    outputs = ("logits", "pred_boxes")
    are_named = {tensor.name for tensor in proto.graph.output} >= set(outputs)
    return replace(_from_hugging_face(folder), outputs=outputs if are_named else ())


def _from_hugging_face(folder: Path) -> Statements:
    """From a model's config.json, and its preprocessor_config.json if it has one."""
    stated, processor = Statements(read_classes(folder / "config.json"), layouts=("detr",)), folder / _PROCESSOR
    if not processor.is_file():
        return stated
    with naming(processor):
        return with_processor(stated, read_json(processor))


def with_processor(stated: Statements, settings: Any) -> Statements:
    """Add what the settings of a Hugging Face image processor say."""
    if not isinstance(settings, dict):
        raise EdgedetError("it does not hold an image processor's settings")
    factor = number(settings.get("rescale_factor", 1 / 255), "rescale_factor") if settings.get("do_rescale", 1) else 1
    normalises = settings.get("do_normalize", True)
    mean, std = (settings.get("image_mean"), settings.get("image_std")) if normalises else ([0] * 3, [1] * 3)
    size = settings.get("size")
    size = size if isinstance(size, dict) else {"shortest_edge": size}
    sides = [size.get(key) or size.get(f"max_{key}") or size.get("shortest_edge") for key in ("width", "height")]
    return replace(
        stated,
        resize=None if "max_height" in size else "stretch-smooth",  # that pads, with a value of its own
        normalisation=_normalisation(mean, std, factor),
        size_wh=catalog.parse_size(f"{sides[0]}x{sides[1]}") if all(sides) else None,
    )


def read_classes(given: PathLike | list[str] | tuple[str, ...]) -> tuple[str, ...]:
    """From a config.json, a data.yaml or a file of lines; or names, in a list or with commas between them."""
    if not isinstance(given, str | os.PathLike):
        return in_order(as_list(given))
    path = Path(given)
    if path.suffix.lower() not in (".json", ".yaml", ".yml", ".txt", ".names", ".labels"):
        return in_order([name.strip() for name in str(given).split(",")])
    with naming(path):
        if path.suffix.lower() != ".json":
            return in_order(read_names(path))
        content = read_json(path)
        return in_order(content.get("id2label", content) if isinstance(content, dict) else content)


def _require_detector(task: Any) -> None:
    if task != "detect":
        raise EdgedetError(f"it is a {_TASKS.get(str(task), task)} model. edgedet imports detectors of upright boxes.")


def _from_ultralytics(metadata: dict[str, str]) -> Statements:
    size, flags = (_literal(metadata.get(key, "None"), key) for key in ("imgsz", "args"))
    is_pair = isinstance(size, list) and len(size) == 2
    is_rt_detr = "RT-DETR" in metadata.get("description", "") or metadata.get("head") == "RTDETRDecoder"
    yolos = ("yolov8", "yolo26") if "task" in metadata else ("yolov5", "yolov8")  # YOLOv5 and its forks
    return Statements(
        in_order(_literal(metadata["names"], "names")),
        "stretch" if is_rt_detr else "letterbox",
        NORMALISATIONS["unit"],
        catalog.parse_size(f"{size[1]}x{size[0]}") if is_pair else None,
        ("rtdetr",) if is_rt_detr else yolos,
        keeps_nms=isinstance(flags, dict) and bool(flags.get("agnostic_nms")),
    )


def _from_rf_detr(text: str) -> Statements:
    try:
        fields = json.loads(text[:_LONGEST_STATEMENT])
        _require_detector(fields["task"])
        names = {int(key): class_name(name) for key, name in fields["class_id_to_name"].items() if name}
        slots = range(min(fields["num_classes"], catalog.MOST_CLASSES) + 1)
        return Statements(
            tuple(names.get(place, "").replace("__background__", "") for place in slots),
            "stretch-smooth" if fields.get("resize_antialias") else "stretch",
            _normalisation(fields["means"], fields["stds"], number(fields.get("pixel_scale", 1 / 255), "pixel_scale")),
            layouts=("detr",),
            variant="sigmoid",
            outputs=tuple(str(fields["outputs"][key]) for key in ("pred_logits", "pred_boxes")),
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise EdgedetError(f"the '{_RF_DETR_KEY}' in its metadata cannot be read ({error!r})") from error


def _literal(text: str, key: str) -> Any:
    try:
        return ast.literal_eval(text[:_LONGEST_STATEMENT])
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise EdgedetError(f"the '{key}' in its metadata cannot be read") from error


def in_order(names: Any) -> tuple[str, ...]:
    """A list, or a mapping from 0 up."""
    if isinstance(names, dict):
        by_number = {str(key): name for key, name in names.items()}
        names = [by_number.get(str(place)) for place in range(len(names))]
    if not (isinstance(names, list) and names and None not in names):
        raise EdgedetError("the classes must be names in a list, or numbered from 0 with no gap")
    if len(names) > catalog.MOST_CLASSES:
        raise EdgedetError(f"there are {len(names):,} classes, and the limit is {catalog.MOST_CLASSES:,}")
    return tuple(map(class_name, names))


def _normalisation(mean: Any, std: Any, factor: float) -> Normalisation:
    """For a tool that multiplies pixels by `factor` first."""
    pair = []
    for values in (mean, std):
        if not (isinstance(values, list | tuple) and len(values) == 3 and factor > 0):
            raise EdgedetError("the images' mean and std must be three numbers each, and their scale above 0")
        red, green, blue = (number(value, "a mean or std") / factor for value in values)
        pair.append((red, green, blue))
    if min(pair[1]) <= 0:
        raise EdgedetError("the images' std must be above 0")
    return Normalisation(pair[0], pair[1])
