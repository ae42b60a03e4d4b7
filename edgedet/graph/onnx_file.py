"""edgedet's ONNX file: one graph with its weights and its spec, and nothing outside it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import external_data_helper

from edgedet.errors import EdgedetError
from edgedet.spec import METADATA_KEY, ModelSpec

OPSET = 13  # the newest that TensorRT 8.2 takes
IR_VERSION = 7
LARGEST_FILE_MB = 2000  # protobuf stops at 2 GiB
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
        return cls(proto, ModelSpec.from_json(metadata[METADATA_KEY], path), str(path))

    def to_bytes(self) -> bytes:
        onnx.helper.set_model_props(self.proto, {METADATA_KEY: self.spec.model_dump_json()})
        return self.proto.SerializeToString()

    def copy(self) -> onnx.ModelProto:
        proto = onnx.ModelProto()
        proto.CopyFrom(self.proto)
        return proto


def read_proto(path: Path) -> onnx.ModelProto:
    """Anyone's ONNX file. Weights that it keeps apart must be plain files in its own folder."""
    if path.stat().st_size >= LARGEST_FILE_MB * 2**20:
        raise EdgedetError(f"{path} is over the limit of {LARGEST_FILE_MB:,} MB for a model.")
    try:
        proto = onnx.load_model_from_string(path.read_bytes())
        _load_outside_weights(proto, path)
        onnx.checker.check_model(proto)
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        raise EdgedetError(
            f"{path} is not a whole ONNX file ({str(error).partition(chr(10))[0]}). Copy or export it again."
        ) from error
    return proto


def is_own(proto: onnx.ModelProto) -> bool:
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
