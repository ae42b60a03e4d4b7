"""What every way of running a graph offers."""

from abc import ABC, abstractmethod

import numpy as np

from edgedet.runtime.frame import Candidates
from edgedet.spec import ModelSpec


class Backend(ABC):
    spec: ModelSpec
    name: str
    """The library that really runs the graph."""
    version: str
    device: str

    @abstractmethod
    def run(self, pixels: np.ndarray) -> Candidates:
        """Take a batch of one, as `resize` gives it. The arrays returned are the caller's to keep."""

    def close(self) -> None:  # noqa: B027
        """Free whatever the garbage collector cannot."""
