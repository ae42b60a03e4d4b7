"""edgedet's ONNX file: one graph with its weights and its spec, and nothing outside it."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import external_data_helper

from edgedet.errors import EdgedetError
from edgedet.graph import structure
from edgedet.graph.decoding import Decoding, last_layers, locate_decoding
from edgedet.graph.order import sort_nodes
from edgedet.spec import INPUT, METADATA_KEY, OUTPUTS, ModelSpec, Spec

OPSET = 13  # the newest that TensorRT 8.2 takes
IR_VERSION = 7
LARGEST_FILE_MB = 2000  # protobuf stops at 2 GiB
_DECODING_KEY = f"{METADATA_KEY}_decoding"

GraphT = TypeVar("GraphT", bound="OnnxGraph")


@dataclass(frozen=True)
class OnnxGraph:
    """Any ONNX graph with fixed shapes."""

    proto: onnx.ModelProto
    spec: Spec
    source: str

    def body(self) -> list[onnx.NodeProto]:
        """The layers with weights, and all that feeds them. The rest is decoding, which stays in FP32."""
        return structure.ancestors(self.proto.graph, last_layers(self.proto.graph))

    def with_proto(self: GraphT, proto: onnx.ModelProto, **spec_changes: Any) -> GraphT:
        return replace(self, proto=proto, spec=self.spec.replace(**spec_changes))

    def copy(self) -> onnx.ModelProto:
        proto = onnx.ModelProto()
        proto.CopyFrom(self.proto)
        return proto

    def to_bytes(self) -> bytes:
        return self.proto.SerializeToString()

    def files(self, path: Path) -> dict[Path, bytes | str]:
        return {path: self.to_bytes()}


@dataclass(frozen=True)
class OnnxModel(OnnxGraph):
    """A detector in edgedet's form: pixels in, and the best boxes out."""

    spec: ModelSpec
    decoding: Decoding

    @classmethod
    def read(cls, path: Path) -> "OnnxModel":
        return cls.of(read_proto(path), path)

    @classmethod
    def of(cls, proto: onnx.ModelProto, path: Path) -> "OnnxModel":
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        names = [tensor.name for tensor in (*proto.graph.input, *proto.graph.output)]
        if METADATA_KEY not in metadata or names != [INPUT, *OUTPUTS]:
            raise EdgedetError(
                f"{path} was not written by edgedet, so its classes and outputs are unknown. "
                f"Import it first: {shlex.join(['edgedet', 'import', str(path)])}"
            )
        spec = ModelSpec.from_json(metadata[METADATA_KEY], path)
        try:
            recorded = metadata.get(_DECODING_KEY)  # format 1 has none
            decoding = Decoding.parse(json.loads(recorded), path) if recorded else locate_decoding(proto.graph)
            decoding.require_in(proto.graph)
        except (ValueError, LookupError, RecursionError) as error:
            raise EdgedetError(f"{path} was changed after edgedet wrote it ({error}). Export it again.") from error
        return cls(proto, spec, str(path), decoding)

    def body(self) -> list[onnx.NodeProto]:
        return structure.ancestors(self.proto.graph, self.decoding.starts_at)

    def to_bytes(self) -> bytes:
        metadata = {METADATA_KEY: self.spec.model_dump_json(), _DECODING_KEY: self.decoding.model_dump_json()}
        onnx.helper.set_model_props(self.proto, metadata)
        return super().to_bytes()


def read_proto(path: Path) -> onnx.ModelProto:
    """Read any ONNX file. Weights that it stores apart must be plain files in its own folder."""
    if path.stat().st_size >= LARGEST_FILE_MB * 2**20:
        raise EdgedetError(f"{path} is over the limit of {LARGEST_FILE_MB:,} MB for a model.")
    try:
        proto = onnx.load_model_from_string(path.read_bytes())
        _load_outside_weights(proto, path)
        sort_nodes(proto.graph)
        onnx.checker.check_model(proto)
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        raise EdgedetError(
            f"{path} is not a whole ONNX file ({str(error).partition(chr(10))[0]}). Copy or export it again."
        ) from error
    return proto


def has_spec(proto: onnx.ModelProto) -> bool:
    """Whether edgedet wrote this file."""
    return any(entry.key == METADATA_KEY for entry in proto.metadata_props)


def _load_outside_weights(proto: onnx.ModelProto, path: Path) -> None:
    folder, total = path.absolute().parent.resolve(), 0
    for tensor in filter(external_data_helper.uses_external_data, _tensors(proto)):
        stated = external_data_helper.ExternalDataInfo(tensor)
        weights = (folder / stated.location).resolve()
        if not (weights.is_relative_to(folder) and weights.is_file()):
            raise EdgedetError(f"{path} keeps weights in '{stated.location}', which is not a file in its own folder.")
        total += stated.length or weights.stat().st_size
        if total >= LARGEST_FILE_MB * 2**20:
            raise EdgedetError(f"With its weights, {path} is over the limit of {LARGEST_FILE_MB:,} MB for a model.")
        external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]


def opset_of(proto: onnx.ModelProto) -> int:
    return next(entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx"))


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Wherever they lie: in subgraphs, functions, attributes or sparse tensors."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _tensors(inner)
