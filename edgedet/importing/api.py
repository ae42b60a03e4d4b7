"""Imports a foreign detector, and checks the result against the file that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from edgedet import catalog
from edgedet.backends.base import Candidates
from edgedet.backends.onnxruntime.cpu import OnnxRuntimeRunner
from edgedet.backends.onnxruntime.session import open_session
from edgedet.data.images import find_images
from edgedet.errors import CheckFailedError, EdgedetError
from edgedet.files import write_whole
from edgedet.graph import structure
from edgedet.graph.decoding import locate_decoding
from edgedet.graph.onnx_file import OnnxModel, has_spec, read_proto
from edgedet.importing import simplify
from edgedet.importing.layouts import LAYOUTS
from edgedet.importing.layouts.layout import Outputs, Reading
from edgedet.importing.recognition import recognise
from edgedet.importing.statements import NORMALISATIONS, Normalisation, read_classes, read_statements
from edgedet.importing.wrapping import selection, wrap
from edgedet.inference.comparison import EXACT, Agreement, compare_detections
from edgedet.inference.resize import read_frames
from edgedet.sources import Form, locate
from edgedet.spec import ModelSpec

_MOST_CHECK_IMAGES = 32
_SMALLEST_REACH_PX = 4


@dataclass(frozen=True)
class ImportResult:
    path: Path
    layout: str
    input_wh: tuple[int, int]
    resize: str
    normalisation: Normalisation
    classes: tuple[str, ...]
    check: Agreement


def import_detector(
    model: str | Path,
    output: Path | None = None,
    *,
    layout: str | None = None,
    size: str | None = None,
    resize: str | None = None,
    normalise: str | None = None,
    classes: str | None = None,
    images: Path | None = None,
) -> ImportResult:
    """Each keyword overrides what the file states, and is needed where it states nothing."""
    source = locate(model)
    original = read_proto(source.path) if source.form is Form.ONNX else None
    if original is None or has_spec(original):
        raise EdgedetError(f"{model} is edgedet's own, and needs no import. Give another tool's .onnx file.")
    name = str(source.path)
    stated = read_statements(original, source.path)
    if any(node.op_type == "NonMaxSuppression" for node in original.graph.node):
        raise EdgedetError(f"{name} has NMS in its graph, which edgedet does itself. Export it without NMS.")
    fixed = simplify.with_fixed_shapes(original, catalog.parse_size(size) if size else None, name, stated.size_wh)
    single = simplify.with_image_input_only(fixed, name)
    plain = simplify.simplified(single, name)
    known = structure.shapes(plain)
    _, _, height, width = known[plain.graph.input[0].name]
    operators = {node.op_type for node in plain.graph.node}
    outputs = Outputs([known[each.name] for each in plain.graph.output], (width, height), operators)
    kind = recognise(outputs, layout, name)

    if normalise not in (None, *NORMALISATIONS):
        raise EdgedetError(f"--normalise takes {', '.join(NORMALISATIONS)}; not '{normalise}'.")
    wanted = {
        "--classes NAMES, a file or a list such as cat,dog": read_classes(classes) if classes else stated.classes,
        "--resize letterbox, stretch or stretch-smooth": resize or stated.resize,
        "--normalise unit (0 to 1), imagenet or none": NORMALISATIONS[normalise] if normalise else stated.normalisation,
    }
    if missing := [flag for flag, value in wanted.items() if value is None]:
        raise EdgedetError(
            f"{name} does not say how it was trained, and a guess would give wrong boxes. Add: {'; '.join(missing)}."
        )
    names, rule, normalisation = wanted.values()
    assert isinstance(names, tuple) and isinstance(normalisation, Normalisation)
    counts, nms_iou = LAYOUTS[kind].class_counts(outputs), LAYOUTS[kind].nms_iou
    if counts and len(names) not in counts:
        raise EdgedetError(
            f"{name} has room for {' or '.join(map(str, counts))} classes, and {len(names)} are named. Correct "
            "--classes. If the other columns are keypoints or masks, it is a pose or segmentation model, which "
            "edgedet does not import."
        )
    reading = LAYOUTS[kind].read(outputs, len(names))
    wrapped = wrap(plain, normalisation, reading, needs_nms=nms_iou < 1)
    fields = {"classes": names, "input_wh": (width, height), "resize": rule, "nms_iou": nms_iou, "anchors": ()}
    candidates = wrapped.graph.output[1].type.tensor_type.shape.dim[1].dim_value
    spec = ModelSpec.parse({"architecture": kind, "candidates": candidates, "trained": True, **fields}, "A setting")
    imported = OnnxModel(wrapped, spec, name, locate_decoding(wrapped.graph))
    onnx.checker.check_model(wrapped, full_check=True)
    photos = [*catalog.sample_photos(), *(find_images(images)[:_MOST_CHECK_IMAGES] if images else [])]
    check = _compare(imported, single, normalisation, reading, photos)
    with source.output(output, ".edgedet.onnx") as path:
        write_whole(path, imported.to_bytes())
    return ImportResult(path, kind, spec.input_wh, spec.resize, normalisation, names, check)


def _compare(
    imported: OnnxModel, original: onnx.ModelProto, rule: Normalisation, reading: Reading, photos: Sequence[Path]
) -> Agreement:
    """The file as it came runs on pixels prepared in NumPy, and only its outputs are read the same way."""
    spec, theirs = imported.spec, open_session(original, imported.source)
    ours, pairs = OnnxRuntimeRunner(imported), []
    select = None
    for frame in read_frames(photos, spec):
        tensor = ((frame[..., ::-1] - rule.mean) / rule.spread).transpose(0, 3, 1, 2).astype(np.float32)
        raw = {
            f"out{place}": each for place, each in enumerate(theirs.run(None, {original.graph.input[0].name: tensor}))
        }
        select = select or open_session(selection(reading, raw, spec.candidates), imported.source)
        expected = Candidates(*(column[0] for column in select.run(None, raw)))
        _require_sense(expected, imported)
        pairs.append((expected, ours.run(frame)))
    advice = "This is a fault in edgedet; please report it."
    return compare_detections(pairs, spec, EXACT).require(EXACT, f"Wrapped, {imported.source} differs", advice)


def _require_sense(found: Candidates, model: OnnxModel) -> None:
    faults = {
        "its scores are not between 0 and 1": not ((found.scores >= -1e-6) & (found.scores <= 1 + 1e-6)).all(),
        "its boxes are not in pixels": not np.abs(found.xyxy).max() > _SMALLEST_REACH_PX,
        f"it finds more classes than the {len(model.spec.classes)} named": found.class_ids.max()
        >= len(model.spec.classes)
        or found.class_ids.min() < 0,
    }
    for cause, applies in faults.items():
        if applies:
            raise CheckFailedError(
                f"Read as {model.spec.architecture}, {model.source} makes no sense: {cause}",
                "Check --layout and --classes. edgedet does not import pose or segmentation models.",
            )
