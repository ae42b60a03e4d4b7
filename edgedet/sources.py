"""What a MODEL argument names."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from edgedet import catalog
from edgedet.arguments import PathLike, as_path
from edgedet.errors import EdgedetError
from edgedet.files import exists, reserved


class Form(Enum):
    ARCHITECTURE = "untrained architecture"
    SHIPPED = "shipped weights"
    CHECKPOINT = "checkpoint"
    ONNX = "ONNX file"
    PLAN = "TensorRT engine"


_SUFFIXES = {
    ".safetensors": Form.CHECKPOINT,
    ".onnx": Form.ONNX,
    ".engine": Form.PLAN,
    ".plan": Form.PLAN,
    ".trt": Form.PLAN,
}


@dataclass(frozen=True)
class Source:
    form: Form
    path: Path
    """For an architecture, its name and settings."""

    @property
    def name(self) -> str:
        """What a user would type."""
        return self.path.stem if self.form is Form.SHIPPED else str(self.path)

    @property
    def absolute_name(self) -> str:
        return self.name if self.form in (Form.SHIPPED, Form.ARCHITECTURE) else str(self.path.absolute())

    @property
    def files(self) -> list[Path]:
        """The model's file, and for shipped weights those that come with it."""
        if self.form is not Form.SHIPPED:
            return [self.path]
        return list(filter(Path.exists, map(self.path.with_suffix, (self.path.suffix, ".skeleton", ".calibration"))))

    @property
    def calibration(self) -> Path | None:
        return next((path for path in self.files[1:] if path.suffix == ".calibration"), None)

    @property
    def stem(self) -> str:
        return re.sub(r"[:,=]", "-", str(self.path)) if self.form is Form.ARCHITECTURE else self.path.stem

    @contextmanager
    def output(self, chosen: PathLike | None, ending: str) -> Iterator[Path]:
        """Reserve the path to write. A file that the user named may be replaced; a default name replaces nothing."""
        folder = Path() if self.form in (Form.ARCHITECTURE, Form.SHIPPED) else self.path.parent
        path = folder / f"{self.stem}{ending}" if chosen is None else as_path(chosen, "The output")
        suffix = ending[ending.rindex(".") :]
        if path.is_dir() or _SUFFIXES.get(path.suffix.lower()) is not _SUFFIXES[suffix]:
            raise EdgedetError(f"Cannot write to {path}: give a file name that ends in {suffix}.")
        written = [path, path.with_name(f"{path.name}.json")] if _SUFFIXES[suffix] is Form.PLAN else [path]
        if chosen is None and (taken := list(filter(Path.exists, written))):
            raise EdgedetError(f"{taken[0]} already exists. To replace it, or to write another file, name it with -o.")
        with reserved(*written, inputs=[self.path], replace=chosen is not None):
            yield path


def locate(model: PathLike) -> Source:
    path = as_path(model, "A model")
    name = os.fspath(model)
    if name in catalog.shipped_weights():
        return Source(Form.SHIPPED, catalog.shipped_weights()[name])
    if name.partition(":")[0] in catalog.architectures():
        catalog.default_spec(name)  # refuses a setting that it does not have
        return Source(Form.ARCHITECTURE, path)
    if path.is_dir():
        raise EdgedetError(f"{path} is a folder. Give a model file, such as {path / 'best.safetensors'}.")
    if not exists(path):
        names = ", ".join([*catalog.shipped_weights(), *catalog.architectures()])
        raise EdgedetError(f"{path} does not exist. Give a .safetensors, .onnx or .engine file, or one of: {names}.")
    if path.suffix.lower() not in _SUFFIXES:
        raise EdgedetError(f"{path} is not a model that edgedet reads. Give a .safetensors, .onnx or .engine file.")
    return Source(_SUFFIXES[path.suffix.lower()], path)
