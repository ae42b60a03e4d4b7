"""What a model is and how to feed it. One description travels in checkpoints, ONNX files and sidecars."""

import json
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from edgedet.errors import EdgedetError

FORMAT_VERSION = 2
METADATA_KEY = "edgedet"
INPUT = "image"
OUTPUTS = ("boxes", "scores", "class_ids")
LARGEST_LOG_GROWTH = 6.0
"""Decoding stops a box from growing past e to this power times its anchor."""

Precision = Literal["fp32", "fp16", "int8"]
ResizeRule = Literal["stretch", "stretch-smooth", "letterbox", "letterbox-corner"]
AnchorShapes = tuple[tuple[tuple[PositiveFloat, PositiveFloat], ...], ...]
RecordT = TypeVar("RecordT", bound="Record")


class Record(BaseModel):
    """Settings that are read from a file, and so are checked on the way in."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls: type[RecordT], fields: Any, source: object) -> RecordT:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            causes = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'content'}: {e['msg']}" for e in error.errors())
            raise EdgedetError(f"{source} is not valid. {causes}.") from error

    def replace(self: RecordT, **changes: Any) -> RecordT:
        return self.parse({**dict(self), **changes}, "A setting")


class StoredRecord(Record):
    """A record in a file that users keep."""

    format_version: int = FORMAT_VERSION

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("format_version") == 1:
            return {**cls.from_format_1(fields), "format_version": FORMAT_VERSION}
        return fields

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Convert the fields of a record that was stored in format 1."""
        return fields

    @classmethod
    def from_json(cls: type[RecordT], text: str | bytes, source: object) -> RecordT:
        try:
            fields = json.loads(text)
            newer = fields["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise EdgedetError(f"{source} has damaged edgedet metadata. Create the file again.") from error
        if newer:
            raise EdgedetError(
                f"{source} has format version {fields['format_version']}, and this edgedet reads up to "
                f"{FORMAT_VERSION}. Upgrade edgedet."
            )
        return cls.parse(fields, source)


class GraphInput(Record):
    name: str
    shape: tuple[PositiveInt, ...]
    dtype: str


class ModelSpec(StoredRecord):
    architecture: str
    options: dict[str, str] = {}
    classes: tuple[str, ...] = Field(min_length=1)
    category_ids: dict[str, int | str] = {}
    """Each class's id in the COCO file that it was learnt from."""
    input_wh: tuple[PositiveInt, PositiveInt]
    network_wh: tuple[PositiveInt, PositiveInt] | None = None
    """Where the graph resizes its input itself, the size that it resizes to."""
    resize: ResizeRule = "stretch"
    anchors: AnchorShapes
    """Per feature map, each anchor's width and height as fractions of the input's."""
    offset_steps: tuple[PositiveFloat, PositiveFloat] = (0.1, 0.2)
    """An offset of 1 moves a box by the first of these times its anchor, and grows it by e to the second."""
    candidates: PositiveInt
    """How many of the best boxes leave the graph for NMS."""
    nms_iou: float = Field(gt=0, le=1)
    trained: bool = False
    trained_on: tuple[str, ...] = ()
    """Hashes of a few training labels, so that `eval` can tell when it is given training images."""
    precision: Precision = "fp32"
    batch: PositiveInt = 1
    batchable: bool = False
    """Whether an imported graph gave the same boxes when it was rewritten for a batch."""
    crops: tuple[tuple[PositiveInt, PositiveInt], ...] = ()
    """Widths and heights, smallest first, to which an engine may crop an input that has only padding outside them."""

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in fields.items() if key != "foreign_inputs" or value}

    @property
    def inputs(self) -> tuple[GraphInput, ...]:
        return (GraphInput(name=INPUT, shape=(self.batch, self.input_wh[1], self.input_wh[0], 3), dtype="uint8"),)


class UnimportedSpec(StoredRecord):
    """Another tool's graph, whose outputs are unknown. It can be counted, built and timed, but it detects nothing."""

    architecture: Literal["foreign"] = "foreign"
    inputs: tuple[GraphInput, ...]
    input_wh: tuple[PositiveInt, PositiveInt]
    trained: None = None
    precision: Precision = "fp32"
    batch: Literal[1] = 1

    @classmethod
    def from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        kept = {key: fields.get(key) for key in ("architecture", "input_wh", "precision")}
        return {**kept, "inputs": fields.get("foreign_inputs")}


Spec = ModelSpec | UnimportedSpec
