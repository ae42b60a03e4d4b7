"""Runs an ONNX model in ONNX Runtime, on the CPU."""

import json
import re
import sys
import tempfile
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edgedet.backends.base import Candidates, LayerTime, Runner, Tensors
from edgedet.backends.onnxruntime.session import open_session
from edgedet.backends.selection import split_off_selection
from edgedet.devices.cpu import usable_cores
from edgedet.graph.int8_layers import ACTIVATIONS
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel
from edgedet.spec import INPUT


class OnnxRuntimeRunner(Runner):
    """Runs the whole graph, as it is written."""

    name = "onnxruntime"

    def __init__(self, model: OnnxGraph, *, shares_cores: bool = False) -> None:
        """With `shares_cores`, its threads sleep between layers. That is faster only beside other work."""
        self.spec, self._model = model.spec, model
        self._session = open_session(model.proto, model.source, shares_cores=shares_cores)
        self._outputs = [each.name for each in model.proto.graph.output]
        self.version = sys.modules["onnxruntime"].__version__

    def execute(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        with tempfile.TemporaryDirectory() as folder:
            session = open_session(self._model.proto, self._model.source, profile_to=Path(folder))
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
        """Map each name that ONNX Runtime may give a fused layer, its node's or its output's, to the convolution."""
        aliases = {}
        for node in self._model.proto.graph.node:
            if node.op_type == "Conv":
                aliases[node.name] = aliases[node.output[0]] = node.name
            elif node.op_type in ACTIVATIONS and node.input[0] in aliases:
                aliases[node.output[0]] = aliases[node.input[0]]
        return aliases


class HostSelectingRunner(OnnxRuntimeRunner):
    """Runs a detector's network, and picks the best boxes in NumPy."""

    caps_candidates = False

    def __init__(self, model: OnnxModel) -> None:
        proto, self._select = split_off_selection(model)
        super().__init__(model.with_proto(proto))
        self.streams = usable_cores()

    @cached_property
    def _one_core_each(self) -> Any:
        return open_session(self._model.proto, self._model.source, threads=1)

    def candidates(self, pixels: np.ndarray, min_score: float) -> list[Candidates]:
        outputs = (self._one_core_each if self.in_parallel else self._session).run(None, {INPUT: pixels})
        return [self._select([each[image] for each in outputs], min_score) for image in range(len(pixels))]
