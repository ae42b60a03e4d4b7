"""Runs an ONNX model in ONNX Runtime, on the CPU."""

import sys
from collections.abc import Sequence

import numpy as np

from edgedet.graph.onnx_file import INPUT, OUTPUTS, OnnxModel
from edgedet.graph.session import open_session
from edgedet.runtime.backend import Backend


class OnnxBackend(Backend):
    name = "onnxruntime"

    def __init__(self, model: OnnxModel) -> None:
        self.spec = model.spec
        self._session = open_session(model.proto.SerializeToString(), model.source)
        self.version = sys.modules["onnxruntime"].__version__

    def _execute(self, pixels: np.ndarray) -> Sequence[np.ndarray]:
        return self._session.run(OUTPUTS, {INPUT: pixels})
