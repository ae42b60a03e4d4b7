"""Runs an ONNX model in OpenVINO, on the CPU."""

import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from edgedet.backends.base import Candidates, LayerTime, Runner, Tensors
from edgedet.backends.openvino.compiled import CompiledGraph, stream_count
from edgedet.backends.openvino.compiler import compile_graph, import_openvino
from edgedet.backends.selection import Selection
from edgedet.checkpoint import read_tensors
from edgedet.errors import EdgedetError
from edgedet.letterbox import without_padding
from edgedet.spec import ModelSpec, Spec

if TYPE_CHECKING:
    from edgedet.graph.onnx_file import OnnxGraph


class OpenVinoRunner(Runner):
    name = "openvino"
    caps_candidates = False
    skips_padding = True

    def __init__(
        self, graphs: list[CompiledGraph], spec: Spec, outputs: list[str], selection: Selection | None
    ) -> None:
        """The first of `graphs` takes the whole input. One follows for each of the spec's `crops`."""
        self.spec, self._outputs, self._selection = spec, outputs, selection
        self._graphs = dict(zip((spec.input_wh, *(selection.spec.crops if selection else ())), graphs, strict=True))
        self.version = import_openvino().__version__.partition("-")[0]
        self.streams = stream_count()
        if len(graphs) == 1:  # otherwise the first frame shows which one is needed
            graphs[0].load(in_parallel=False)

    @classmethod
    def of(cls, model: "OnnxGraph") -> "OpenVinoRunner":
        from edgedet.backends.openvino.lowering import lower, lower_crop

        def compile_crop(size_wh: tuple[int, int]) -> bytes:
            return compile_graph(lower_crop(model, size_wh), model.source)

        proto, selection = lower(model)
        graphs = [CompiledGraph(partial(compile_graph, proto, model.source))]
        graphs += [CompiledGraph(partial(compile_crop, each)) for each in (selection.spec.crops if selection else ())]
        return cls(graphs, model.spec, [each.name for each in proto.graph.output], selection)

    def to_bytes(self) -> bytes:
        """The compiled detector, which only this OpenVINO on this kind of CPU can read."""
        selection = self._selection
        assert selection
        first, *others = self._graphs.values()
        with ThreadPoolExecutor(self.streams) as pool:  # OpenVINO compiles on one core, and sets itself up alone
            exported = [first.exported(), *pool.map(CompiledGraph.exported, others)]
        arrays = {_key(wh): np.frombuffer(each, np.uint8) for wh, each in zip(self._graphs, exported, strict=True)}
        arrays |= {} if selection.anchors is None else {"anchors": selection.anchors}
        facts = [self._outputs, selection.takes_logits, selection.transposed, _checksum(arrays)]
        return safetensors.numpy.save(arrays, {"spec": self.spec.model_dump_json(), "facts": json.dumps(facts)})

    @classmethod
    def read(cls, path: Path) -> "OpenVinoRunner":
        arrays, metadata = read_tensors(path)
        spec, (outputs, *reading, checksum) = ModelSpec.from_json(metadata["spec"], path), json.loads(metadata["facts"])
        if checksum != _checksum(arrays):
            raise EdgedetError(f"{path} is damaged.")
        graphs = [CompiledGraph(arrays[_key(size_wh)].tobytes()) for size_wh in (spec.input_wh, *spec.crops)]
        return cls(graphs, spec, outputs, Selection(spec, arrays.get("anchors"), *reading))

    def execute(self, inputs: Tensors) -> Tensors:
        with self._graphs[self.spec.input_wh].idle_request(in_parallel=self.in_parallel > 0) as request:
            return dict(zip(self._outputs, request.infer(inputs, share_inputs=True).to_tuple(), strict=True))

    def candidates(self, pixels: np.ndarray, min_score: float) -> list[Candidates]:
        selection = self._selection
        assert selection
        pixels, corner = without_padding(pixels, selection.spec.resize, selection.spec.crops)
        with self._graphs[pixels.shape[2], pixels.shape[1]].idle_request(in_parallel=self.in_parallel > 0) as request:
            inputs = [pixels, np.array(min_score, np.float32)][: len(request.model_inputs)]
            outputs = request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()
            found = [selection([each[image] for each in outputs], min_score) for image in range(len(pixels))]
        if not any(corner):
            return found
        return [each._replace(xyxy=each.xyxy + np.array(corner * 2, np.float32)) for each in found]

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        return self._graphs[self.spec.input_wh].profile(inputs, runs)


def _key(size_wh: tuple[int, int]) -> str:
    return "compiled.{}x{}".format(*size_wh)


def _checksum(arrays: dict[str, np.ndarray]) -> list[int]:
    return [zlib.crc32(arrays[name].data) for name in sorted(arrays)]
