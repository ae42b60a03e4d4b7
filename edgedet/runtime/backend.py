"""What every way of running a graph offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import INPUT, OUTPUTS
from edgedet.runtime.frame import Candidates
from edgedet.spec import ModelSpec

Tensors = Mapping[str, np.ndarray]


class LayerTime(NamedTuple):
    name: str
    made_of: str
    """Text that names the ONNX nodes which were fused into it."""
    precision: str
    ms: float


class Backend(ABC):
    spec: ModelSpec
    name: str
    """The library that really runs the graph."""
    version: str
    gpu: str | None = None
    """The GPU's name; None on the CPU."""

    def run(self, pixels: np.ndarray) -> Candidates:
        """Take a batch of one, as `resize` gives it."""
        return self.run_batch(pixels)[0]

    def run_batch(self, pixels: np.ndarray, floor: float = 0) -> list[Candidates]:
        """Take up to `spec.batch` images. Candidates that score below `floor` may be left out."""
        count = len(pixels)
        if count < self.spec.batch:
            pixels = np.pad(pixels, [(0, self.spec.batch - count), (0, 0), (0, 0), (0, 0)])
        return self._candidates(pixels, floor)[:count]

    def _candidates(self, pixels: np.ndarray, floor: float) -> list[Candidates]:
        xyxy, scores, class_ids = map(self.execute({INPUT: pixels}).__getitem__, OUTPUTS)
        # trtexec prints class ids as it prints floats.
        return list(map(Candidates, xyxy, scores, class_ids.astype(np.int32, copy=False)))

    @abstractmethod
    def execute(self, inputs: Tensors) -> Tensors:
        """Run the graph once. The arrays returned are the caller's to keep."""

    def last_gpu_ms(self) -> float | None:
        """The latest run between two CUDA events, copies included."""
        return None

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        """Each layer's mean time on a full batch."""
        raise EdgedetError(f"--profile works with onnxruntime on the CPU, openvino and tensorrt; not with {self.name}.")

    def close(self) -> None:  # noqa: B027
        """Free whatever the garbage collector cannot."""
