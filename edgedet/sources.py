"""What a MODEL argument names."""

import re
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from edgedet import catalog
from edgedet.errors import EdgedetError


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
    def stem(self) -> str:
        return re.sub(r"[:,=]", "-", str(self.path)) if self.form is Form.ARCHITECTURE else self.path.stem

    def output(self, chosen: Path | None, ending: str) -> Path:
        """Where to write. Naming a file asks for it to be replaced; a default name never replaces anything."""
        if chosen is None:
            folder = Path() if self.form in (Form.ARCHITECTURE, Form.SHIPPED) else self.path.parent
            path = folder / f"{self.stem}{ending}"
            if path.exists():
                raise EdgedetError(f"{path} already exists. To replace it, or to write another file, name it with -o.")
            return path
        path, suffix = Path(chosen), ending[ending.rindex(".") :]
        if path.is_dir() or _SUFFIXES.get(path.suffix.lower()) is not _SUFFIXES[suffix]:
            raise EdgedetError(f"Cannot write to {path}: give a file name that ends in {suffix}.")
        if path.exists() and self.path.exists() and path.samefile(self.path):
            raise EdgedetError(f"{path} is the input. Give -o another name.")
        return path


def locate(model: str | Path) -> Source:
    name, path = str(model), Path(model)
    if name in catalog.shipped_weights():
        return Source(Form.SHIPPED, catalog.shipped_weights()[name])
    if name.partition(":")[0] in catalog.architectures():
        catalog.default_spec(name)  # refuses a setting that it does not have
        return Source(Form.ARCHITECTURE, path)
    if path.is_dir():
        raise EdgedetError(f"{path} is a folder. Give a model file, such as {path / 'best.safetensors'}.")
    if not path.exists():
        names = ", ".join([*catalog.shipped_weights(), *catalog.architectures()])
        raise EdgedetError(f"{path} does not exist. Give a .safetensors, .onnx or .engine file, or one of: {names}.")
    if path.suffix.lower() not in _SUFFIXES:
        raise EdgedetError(f"{path} is not a model that edgedet reads. Give a .safetensors, .onnx or .engine file.")
    return Source(_SUFFIXES[path.suffix.lower()], path)
