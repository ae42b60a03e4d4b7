"""Checked exports in the cache. With one, a checkpoint is exported without the seconds that loading PyTorch takes."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edgedet import cache
from edgedet.checkpoint import Checkpoint
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxModel
from edgedet.inference.comparison import Agreement


def find_export(checkpoint: Checkpoint, source: str) -> tuple[OnnxModel, Agreement] | None:
    """The export of exactly these weights by exactly this code, and its check. None if it is missing or damaged."""

    def read(path: Path) -> tuple[OnnxModel, Agreement]:
        digest, check = json.loads(_beside(path).read_bytes())
        if hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            raise EdgedetError(f"{path} is not the file that was checked.")
        return replace(OnnxModel.read(path), source=source), Agreement.parse(check, path)

    return cache.find(_name(checkpoint), read)


def store_export(checkpoint: Checkpoint, model: OnnxModel, check: Agreement) -> None:
    path, content = cache.path_of(_name(checkpoint)), model.to_bytes()
    facts = json.dumps([hashlib.sha256(content).hexdigest(), check.model_dump()])
    with suppress(EdgedetError):  # it only saves time
        cache.store({path: content, _beside(path): facts})


def _name(checkpoint: Checkpoint) -> str:
    names = sorted(checkpoint.tensors)
    settings = checkpoint.spec.model_dump_json(), [(name, checkpoint.tensors[name].shape) for name in names]
    return f"export-{cache.cache_key(settings, (checkpoint.tensors[name].tobytes() for name in names))}.onnx"


def _beside(path: Path) -> Path:
    return path.with_suffix(".onnx.json")
