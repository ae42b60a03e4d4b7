"""The checkpoint file: named tensors and a spec in one safetensors file. No pickle is ever run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from edgedet.errors import EdgedetError
from edgedet.files import write_whole
from edgedet.spec import METADATA_KEY, ModelSpec


@dataclass(frozen=True)
class Checkpoint:
    spec: ModelSpec
    tensors: dict[str, np.ndarray]
    source: str

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        tensors, metadata = read_tensors(path)
        if METADATA_KEY not in metadata:
            raise EdgedetError(f"{path} is not an edgedet checkpoint. Use the best.safetensors that `train` wrote.")
        for name, tensor in tensors.items():
            if not np.isfinite(tensor).all():
                raise EdgedetError(f"{path} is damaged: {name} holds NaN or infinite values. Use another checkpoint.")
        widened = {name: t.astype(np.float32) if t.dtype == np.float16 else t for name, t in tensors.items()}
        return cls(ModelSpec.from_json(metadata[METADATA_KEY], path), widened, str(path))

    def write(self, path: Path, *, half: bool = False) -> None:
        """With `half`, convolution weights are stored as FP16. Norm statistics are small, and need their range."""
        stored = {
            name: tensor.astype(np.float16 if half and tensor.ndim > 2 else tensor.dtype, order="C")
            for name, tensor in self.tensors.items()
        }
        write_whole(path, safetensors.numpy.save(stored, {METADATA_KEY: self.spec.model_dump_json()}))


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (OSError, SafetensorError, TypeError) as error:
        raise EdgedetError(f"{path} is not a whole safetensors file ({error}). Copy or train it again.") from error
