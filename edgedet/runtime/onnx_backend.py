"""Runs an ONNX model in ONNX Runtime."""

import sys

import numpy as np

from edgedet.graph.onnx_file import INPUT, OUTPUTS, OnnxModel
from edgedet.graph.session import open_session
from edgedet.runtime.backend import Backend
from edgedet.runtime.frame import Candidates


class OnnxBackend(Backend):
    name = "onnxruntime"
    device = "cpu"

    def __init__(self, model: OnnxModel) -> None:
        self.spec = model.spec
        self._session = open_session(model.proto.SerializeToString(), model.source)
        self.version = sys.modules["onnxruntime"].__version__

    def run(self, pixels: np.ndarray) -> Candidates:
        xyxy, scores, class_ids = self._session.run(OUTPUTS, {INPUT: pixels})
        return Candidates(xyxy[0], scores[0], class_ids[0])
