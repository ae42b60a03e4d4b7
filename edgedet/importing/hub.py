"""Finds a Hugging Face model by its folder or id. Only its settings and safetensors are ever read."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from edgedet.data.text import naming, read_json
from edgedet.errors import EdgedetError, require_extra

if TYPE_CHECKING:
    from edgedet.importing.hub_export import HubModel

_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".onnx", ".safetensors", ".engine", ".plan", ".trt", ".pt", ".pth", ".bin", ".tflite", ".json")
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_DOWNLOADED = ["config.json", "preprocessor_config.json", "processor_config.json", _INDEX, "model*.safetensors"]


def names_a_model(path: Path) -> bool:
    """Whether it is a folder, or is written like an id and is no file."""
    is_id = _ID.fullmatch(path.as_posix()) and path.suffix.lower() not in _FILE_SUFFIXES
    return path.is_dir() or bool(is_id and not path.exists())


def as_file(path: Path) -> Path:
    """The ONNX file that the output is named after: beside a folder, or here for an id."""
    folder = (path if path.name not in ("", "..") else path.resolve()) if path.is_dir() else Path(path.name)
    return folder.parent / f"{folder.name}.onnx"


def open_model(path: Path) -> "HubModel":
    if path.is_dir():
        _require_safe(path, path)
    require_extra("hub", "Importing a Hugging Face model")
    folder = path if path.is_dir() else _download(path.as_posix())
    _require_safe(folder, path)
    from edgedet.importing.hub_export import HubModel

    return HubModel(folder, str(path))


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=_DOWNLOADED))
    except Exception as error:  # its own errors and its HTTP library's share no narrower base
        raise EdgedetError(
            f"{name} is not a file or folder here, and cannot be downloaded from Hugging Face: {error}"
        ) from error


def _require_safe(folder: Path, name: Path) -> None:
    """Refuse a model that would need a pickle or its own code."""
    if not (folder / "config.json").is_file():
        raise EdgedetError(f"{name} has no config.json, so it is not a Hugging Face model. Give an .onnx file.")
    with naming(name):
        config = read_json(folder / "config.json")
        index = read_json(folder / _INDEX) if (folder / _INDEX).is_file() else {"weight_map": {"": _WEIGHTS}}
    listed = index.get("weight_map") if isinstance(index, dict) else None
    files = set(map(str, listed.values())) if isinstance(listed, dict) else set()
    if not isinstance(config, dict) or "model_type" not in config:
        raise EdgedetError(f"The config.json of {name} names no model_type, so it is not a model of transformers.")
    if not files or not all(each.endswith(".safetensors") and (folder / each).is_file() for each in files):
        raise EdgedetError(
            f"{name} has no weights as safetensors. Other formats are pickles, which can run code, so edgedet does "
            "not load them. If you trust it, load it in transformers and call save_pretrained; or give its .onnx file."
        )
    if "transformers_weights" in config or (folder / "adapter_config.json").exists():
        raise EdgedetError(f"{name} points to other weights. Load it in transformers, and call save_pretrained.")
