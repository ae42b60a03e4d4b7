"""Runs an ONNX model in ONNX Runtime, on the CPU."""

import json
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from edgedet.graph.int8_layout import ACTIVATIONS
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.session import open_session
from edgedet.runtime.backend import Backend, LayerTime, Tensors


class OnnxBackend(Backend):
    name = "onnxruntime"

    def __init__(self, model: OnnxModel) -> None:
        self.spec, self._model = model.spec, model
        self._session = open_session(model.proto.SerializeToString(), model.source)
        self._outputs = [each.name for each in model.proto.graph.output]
        self.version = sys.modules["onnxruntime"].__version__

    def execute(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        with tempfile.TemporaryDirectory() as folder:
            session = open_session(self._model.proto.SerializeToString(), self._model.source, profile_to=Path(folder))
            for _ in range(runs + 1):
                session.run(None, inputs)
            events = json.loads(Path(session.end_profiling()).read_bytes())
        by_layer = defaultdict(list)
        for event in events:
            if event["name"].endswith("_kernel_time"):
                by_layer[event["name"].removesuffix("_kernel_time")].append(event)
        convs = self._convs_by_alias()
        return [
            LayerTime(
                name=f"{name} ({first['args']['op_name']})",
                made_of=convs.get(re.sub(r"(_token_\d+|_nchwc)+$", "", name), "")
                if "Conv" in first["args"]["op_name"]
                else "",
                precision="int8" if any("int8" in key for key in first["args"]["output_type_shape"][0]) else "fp32",
                ms=float(np.mean([event["dur"] for event in warm])) / 1000,
            )
            for name, (first, *warm) in by_layer.items()
        ]

    def _convs_by_alias(self) -> dict[str, str]:
        """ONNX Runtime names a fused layer after its node or after its output, which may be the activation's."""
        aliases = {}
        for node in self._model.proto.graph.node:
            if node.op_type == "Conv":
                aliases[node.name] = aliases[node.output[0]] = node.name
            elif node.op_type in ACTIVATIONS and node.input[0] in aliases:
                aliases[node.output[0]] = aliases[node.input[0]]
        return aliases
