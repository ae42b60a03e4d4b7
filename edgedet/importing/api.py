"""Imports another tool's detector, and proves that it was read right."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import onnx

from edgedet import catalog
from edgedet.arguments import PathLike, Size, as_path, optional_path, require_number
from edgedet.errors import EdgedetError
from edgedet.files import write_whole
from edgedet.graph.onnx_file import has_spec, read_proto
from edgedet.importing import accuracy, checks, ends, hub, proof
from edgedet.importing.foreign import Foreign, open_foreign
from edgedet.importing.identifying import as_proven, as_stated
from edgedet.importing.layouts import LAYOUTS
from edgedet.importing.normalisation import COLOURS, Normalisation, Numbers, from_flags
from edgedet.importing.pictures import read_pictures
from edgedet.importing.recognition import require_shapes
from edgedet.importing.statements import Statements, read_classes, read_statements
from edgedet.importing.wrapping import select, wrap
from edgedet.inference.comparison import EXACT, HALF, ON_A_GPU, Agreement
from edgedet.inference.resize import read_frames
from edgedet.sources import Form, Source, locate
from edgedet.spec import ModelSpec, ResizeRule

_ENDING = ".edgedet.onnx"
_CHOICES = {"layout": tuple(LAYOUTS), "resize": get_args(ResizeRule), "colour": COLOURS}


@dataclass(frozen=True)
class ImportResult:
    path: Path
    layout: str
    variant: str
    """Which of the layout's forms the outputs have, if it has several."""
    input_wh: tuple[int, int]
    resize: str
    normalisation: Normalisation
    classes: tuple[str, ...]
    nms_iou: float
    nms_removed: bool
    """Whether the graph's own NMS was taken off."""
    batchable: bool
    proof: proof.Proof | None
    """None if the file states its layout."""
    check: Agreement
    """Against the original graph, or a Hugging Face model's own pipeline."""
    accuracy: accuracy.Accuracy | None
    """On labelled images."""


def import_detector(
    model: PathLike,
    output: PathLike | None = None,
    *,
    layout: str | None = None,
    size: Size | None = None,
    resize: str | None = None,
    normalise: str | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    colour: str | None = None,
    classes: PathLike | list[str] | tuple[str, ...] | None = None,
    nms_iou: float | None = None,
    images: PathLike | None = None,
) -> ImportResult:
    """Import an ONNX file, or a Hugging Face model by its folder or id.

    Each keyword overrides what the model states, and is needed where it states nothing. Raises EdgedetError for wrong
    input, and CheckFailedError if the reading cannot be proved. Nothing is written then.
    """
    _require_known(layout=layout, resize=resize, colour=colour)
    if nms_iou is not None:
        require_number(nms_iou, "--nms-iou", 0.01, 1)
    given = Statements(
        classes=None if classes is None else read_classes(classes),
        resize=resize,
        normalisation=from_flags(normalise, mean, std),
        size_wh=None if size is None else catalog.parse_size(size),
        layouts=(layout,) if layout else (),
    )
    path = as_path(model, "A model")
    from_hub = hub.names_a_model(path)
    source = Source(Form.ONNX, hub.as_file(path)) if from_hub else locate(model)
    with source.output(output, _ENDING) as target:
        pictures = read_pictures(optional_path(images, "images"))
        published = hub.open_model(path) if from_hub else None
        original = published.export(given.size_wh) if published else _read(source)
        stated = published.stated if published else read_statements(original, source.path)
        if stated.outputs:
            original = ends.with_outputs_named(original, stated.outputs, str(path))
        foreign = open_foreign(original, str(path), given.size_wh, stated.size_wh)
        spec, rule = _settled(given, stated, colour, foreign)
        frames = list(read_frames(pictures.own, spec))
        if stated.layouts and layout in (None, *stated.layouts):
            foreign, choice, outputs = as_stated(
                foreign, replace(stated, layouts=given.layouts or stated.layouts), spec, frames, rule
            )
        else:
            foreign, choice, outputs = as_proven(foreign, layout, spec, frames, rule, pictures.name)
        if not (colour or stated.normalisation or LAYOUTS[choice.layout].usually_rgb):
            raise EdgedetError(
                f"{path} has the layout {choice.layout}, and does not say its colour order. Add --colour bgr for YOLOX "
                "and NanoDet, or --colour rgb for PicoDet."
            )

        spec = choice.applied_to(spec)
        spec = spec.replace(nms_iou=nms_iou or foreign.nms_iou or spec.nms_iou)
        wrapped = partial(wrap, foreign.simplified(), reading=choice.reading, spec=spec, source=str(path))
        imported = wrapped(rule)
        found = checks.run_whole(imported, frames)
        expected = select(choice.reading, outputs.values, str(path), imported.spec.candidates)
        tolerance = ON_A_GPU if ends.has_fp16(foreign.proto) else EXACT
        check = checks.require_same(
            imported, found, expected, tolerance, "This is a fault in edgedet; please report it."
        )
        if published and rule == stated.normalisation:
            advice = "Its image processor does something that edgedet does not."
            check = checks.require_same(imported, found, published.detect(frames, spec), HALF, advice)
        imported = imported.with_proto(imported.proto, batchable=checks.takes_batches(imported, frames, found))
        scores = accuracy.measure(imported, rule, wrapped, pictures.labelled)
        write_whole(target, imported.to_bytes())
    return ImportResult(
        path=target,
        layout=choice.layout,
        variant=choice.reading.variant,
        input_wh=spec.input_wh,
        resize=spec.resize,
        normalisation=rule,
        classes=spec.classes,
        nms_iou=spec.nms_iou,
        nms_removed=foreign.nms_iou is not None,
        batchable=imported.spec.batchable,
        proof=choice.proof,
        check=check,
        accuracy=scores,
    )


def _require_known(**flags: str | None) -> None:
    for flag, value in flags.items():
        if value not in (None, *_CHOICES[flag]):
            raise EdgedetError(f"--{flag} takes {', '.join(_CHOICES[flag])}; not {value!r}.")


def _read(source: Source) -> onnx.ModelProto:
    original = read_proto(source.path) if source.form is Form.ONNX else None
    if original is None or has_spec(original):
        raise EdgedetError(f"{source.name} is edgedet's own, and needs no import. Give another tool's .onnx file.")
    return original


def _settled(
    given: Statements, stated: Statements, colour: str | None, foreign: Foreign
) -> tuple[ModelSpec, Normalisation]:
    """The spec as far as it is known before the layout. Raises EdgedetError, with each flag that is missing."""
    names, resize = given.classes or stated.classes, given.resize or stated.resize
    rule = given.normalisation or stated.normalisation
    wanted = {
        "--classes NAMES, a file or a list such as cat,dog": names,
        f"--resize {', '.join(_CHOICES['resize'])}": resize,
        "--normalise unit (0 to 1), imagenet or none, or else --mean and --std": rule,
    }
    if not (names and resize and rule):
        # There is no use in asking about a file that will be refused anyway.
        blank = np.zeros((1, *foreign.input_wh[::-1], 3), np.uint8)
        require_shapes(foreign.outputs([blank], Normalisation()), list(LAYOUTS), foreign.source)
        missing = "; ".join(flag for flag, value in wanted.items() if value is None)
        raise EdgedetError(
            f"{foreign.source} does not say how it was trained, and a guess would give wrong boxes. Add: {missing}. "
            "If it takes BGR, add --colour bgr."
        )
    open_fields = {"architecture": "", "anchors": (), "candidates": 1, "nms_iou": 1}
    fields = {"classes": names, "input_wh": foreign.input_wh, "resize": resize, "trained": True}
    return ModelSpec.parse(open_fields | fields, "A setting"), replace(rule, colour=colour or rule.colour)
