"""Any form of a model to ONNX."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, overload

import numpy as np
import onnx

from edgedet import catalog
from edgedet.arguments import PathLike, Size, as_path
from edgedet.backends.registry import reference_runner
from edgedet.checkpoint import Checkpoint
from edgedet.data.images import find_images
from edgedet.errors import EdgedetError, has_extra, require_extra
from edgedet.export.recording import RECORDING_TOLERANCE, compare_with_recording
from edgedet.export.stored import find_export, store_export
from edgedet.files import write_whole
from edgedet.graph.frame_size import with_frame_size
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel, has_spec, read_proto
from edgedet.graph.shipped import load_shipped
from edgedet.importing.unimported import wrap_unimported
from edgedet.inference.comparison import EXACT, ON_A_GPU, Agreement, Tolerance, compare_detections, compare_scores
from edgedet.inference.resize import read_frames, resize
from edgedet.sources import Form, Source, locate

_MOST_CHECK_IMAGES = 32


@dataclass(frozen=True)
class ExportResult:
    path: Path
    trained: bool
    check: Agreement


def export(
    model: PathLike,
    output: PathLike | None = None,
    *,
    images: PathLike | None = None,
    size: Size | None = None,
    frame_size: Size | None = None,
) -> ExportResult:
    """Write one ONNX file, if it finds what its checkpoint finds in the sample photos and in `images`."""
    source = locate(model)
    if source.form in (Form.ONNX, Form.PLAN):
        raise EdgedetError(f"{source.name} is already exported. Give a checkpoint, shipped weights or an architecture.")
    frame_wh = None if frame_size is None else catalog.parse_size(frame_size)
    own_images = [] if images is None else find_images(as_path(images, "images"))[:_MOST_CHECK_IMAGES]
    with source.output(output, ".onnx") as path:
        exported, check = _checked_export(source, size, own_images)
        if frame_wh:
            exported = _for_frames(exported, frame_wh, [*catalog.sample_photos(), *own_images])
        write_whole(path, exported.to_bytes())
    return ExportResult(path, exported.spec.trained, check)


@overload
def as_onnx(source: Source, size: Size | None = None, *, unimported: Literal[False] = False) -> OnnxModel: ...


@overload
def as_onnx(source: Source, size: Size | None = None, *, unimported: bool) -> OnnxGraph: ...


def as_onnx(source: Source, size: Size | None = None, *, unimported: bool = False) -> OnnxGraph:
    """Read an ONNX file, or export an earlier form in memory. With `unimported`, another tool's file will do."""
    if source.form is Form.PLAN:
        raise EdgedetError(f"{source.path} is already an engine. Give the ONNX file that it was built from.")
    if source.form is not Form.ONNX:
        is_ready = source.form is Form.SHIPPED and size is None
        return load_shipped(source.path) if is_ready else _checked_export(source, size, [])[0]
    proto, size_wh = read_proto(source.path), None if size is None else catalog.parse_size(size)
    if unimported and not has_spec(proto):
        return wrap_unimported(proto, size_wh, source.name)
    model = OnnxModel.of(proto, source.path)
    if size_wh not in (None, model.spec.input_wh):
        raise EdgedetError(f"The input size of {source.path} is fixed. Give --size with its checkpoint instead.")
    return model


def as_checkpoint(source: Source, size: Size | None = None) -> Checkpoint:
    """Read a checkpoint, or make an untrained one of an architecture. With `size`, it runs at that input size."""
    if source.form is Form.ARCHITECTURE:
        require_extra("train", f"The untrained {source.name}")
        from edgedet.nets.weights import to_checkpoint, untrained_network

        spec = catalog.default_spec(source.name)
        return to_checkpoint(untrained_network(spec if size is None else catalog.resized(spec, size)))
    checkpoint = Checkpoint.read(source.path)
    if size is None:
        return checkpoint
    resized = catalog.resized(checkpoint.spec, size)
    # Anchors are fractions of the input, and the weights learnt them in pixels.
    shrink = np.divide(checkpoint.spec.input_wh, resized.input_wh)
    anchors = [(np.array(level) * shrink).tolist() for level in resized.anchors]
    return Checkpoint(resized.replace(anchors=anchors), checkpoint.tensors, checkpoint.source)


def prepare_export(checkpoint: Path) -> None:
    """Put a checkpoint's export in the cache, which is quick while PyTorch is loaded."""
    with suppress(EdgedetError):  # whatever needs the export will report it
        _checked_export(locate(checkpoint), None, [])


def _checked_export(source: Source, size: Size | None, images: Sequence[Path]) -> tuple[OnnxModel, Agreement]:
    is_ready = source.form is Form.SHIPPED and size is None
    if is_ready and not images and not has_extra("train"):
        model = load_shipped(source.path)
        return _required(model, compare_with_recording(model, source.path), RECORDING_TOLERANCE)
    checkpoint = as_checkpoint(source, size)
    uses_cache = checkpoint.spec.trained and not (is_ready or images)
    if uses_cache and (found := find_export(checkpoint, source.name)):
        return found
    require_extra("train", f"Exporting {source.stem}{'' if size is None else ' at another size'}")
    from edgedet.export.from_torch import compare_with_network, convert
    from edgedet.nets.weights import from_checkpoint

    network = from_checkpoint(checkpoint)
    model = load_shipped(source.path) if is_ready else convert(network, source.name)
    photos = catalog.sample_photos()[: None if network.spec.trained else 1]
    checked = _required(model, compare_with_network(model, network, [*photos, *images]), EXACT)
    if uses_cache:
        store_export(checkpoint, *checked)
    return checked


def _required(model: OnnxModel, check: Agreement, tolerance: Tolerance) -> tuple[OnnxModel, Agreement]:
    onnx.checker.check_model(model.proto, full_check=True)
    advice = "This is a fault in edgedet or in this version of PyTorch; please report it."
    return model, check.require(tolerance, f"The export of {model.source} differs from its checkpoint", advice)


def _for_frames(model: OnnxModel, frame_wh: tuple[int, int], images: Sequence[Path]) -> OnnxModel:
    framed = with_frame_size(model, frame_wh)
    outside, inside = reference_runner(model), reference_runner(framed)
    to_input = np.divide(model.spec.input_wh * 2, frame_wh * 2, dtype=np.float32)
    pairs = []
    for frame in read_frames(images, framed.spec):
        actual = inside.run(frame)
        pairs.append((outside.run(resize(frame[0], model.spec)), actual._replace(xyxy=actual.xyxy * to_input)))
    # OpenCV rounds to whole grey levels after it resizes, and the graph does not.
    check = compare_detections(pairs, model.spec, ON_A_GPU) if model.spec.trained else compare_scores(pairs)
    check.require(ON_A_GPU, f"With the resize in its graph, {model.source} differs", "Export it without --frame-size.")
    return framed
