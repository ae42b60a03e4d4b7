"""edgedet's ONNX file: one graph with its weights and its spec, and nothing outside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from edgedet.errors import EdgedetError
from edgedet.spec import METADATA_KEY, ModelSpec

OPSET = 13  # the newest that TensorRT 8.2 takes
IR_VERSION = 7
INPUT = "image"
OUTPUTS = ("boxes", "scores", "class_ids")
HEAD_OUTPUTS = ("logits", "offsets")
"""Tensors inside the graph, before decoding."""


@dataclass(frozen=True)
class OnnxModel:
    proto: onnx.ModelProto
    spec: ModelSpec
    source: str

    @classmethod
    def read(cls, path: Path) -> "OnnxModel":
        advice = "Write it again with: edgedet export CHECKPOINT"
        try:
            proto = onnx.load_model_from_string(path.read_bytes())
            if any(onnx.external_data_helper.uses_external_data(tensor) for tensor in _tensors(proto.graph)):
                raise EdgedetError(f"{path} keeps weights in other files, which edgedet does not open. {advice}")
            onnx.checker.check_model(proto)
        except (DecodeError, onnx.checker.ValidationError, UnicodeDecodeError) as error:
            raise EdgedetError(f"{path} is not a whole ONNX file ({str(error).splitlines()[0]}). {advice}") from error
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        names = [tensor.name for tensor in (*proto.graph.input, *proto.graph.output)]
        if METADATA_KEY not in metadata or names != [INPUT, *OUTPUTS]:
            raise EdgedetError(f"{path} was not written by edgedet, so its classes and outputs are unknown. {advice}")
        return cls(proto, ModelSpec.from_json(metadata[METADATA_KEY], path), str(path))

    def to_bytes(self) -> bytes:
        onnx.helper.set_model_props(self.proto, {METADATA_KEY: self.spec.model_dump_json()})
        return self.proto.SerializeToString()

    def copy(self) -> onnx.ModelProto:
        proto = onnx.ModelProto()
        proto.CopyFrom(self.proto)
        return proto


def opset_of(proto: onnx.ModelProto) -> int:
    return next(entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx"))


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        yield from (attribute.t, *attribute.tensors, attribute.sparse_tensor.values, attribute.sparse_tensor.indices)
        for inner in (attribute.g, *attribute.graphs):
            yield from _tensors(inner)
