"""Any form of a model to ONNX."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx

from edgedet import catalog
from edgedet.checkpoint import Checkpoint
from edgedet.data.images import find_images
from edgedet.errors import EdgedetError, has_extra, require_extra
from edgedet.export.shipping import RECORDING_TOLERANCE, compare_with_recording
from edgedet.files import write_whole
from edgedet.graph.as_it_is import as_it_is
from edgedet.graph.frame_size import with_frame_size
from edgedet.graph.onnx_file import OnnxModel, is_own, read_proto
from edgedet.graph.shipped import load_shipped
from edgedet.runtime.agreement import EXACT, ON_A_GPU, Agreement, compare_detections, compare_scores
from edgedet.runtime.frame import read_frames, resize
from edgedet.runtime.onnx_backend import OnnxBackend
from edgedet.sources import Form, Source, locate

if TYPE_CHECKING:
    from edgedet.nets.network import Network

_MOST_CHECK_IMAGES = 32


@dataclass(frozen=True)
class ExportResult:
    path: Path
    trained: bool
    check: Agreement


def export(
    model: str | Path, output: Path | None = None, *, images: Path | None = None, frame_size: str | None = None
) -> ExportResult:
    """Write one ONNX file, if it finds what its checkpoint finds in the sample photos and in `images`."""
    source = locate(model)
    if source.form in (Form.ONNX, Form.PLAN):
        raise EdgedetError(f"{model} is already exported. Give a checkpoint, shipped weights or an architecture.")
    path = source.output(output, ".onnx")
    frame_wh, own_images = (
        catalog.parse_size(frame_size) if frame_size else None,
        find_images(images)[:_MOST_CHECK_IMAGES] if images else [],
    )
    exported, check = _checked(source, own_images)
    if frame_wh:
        exported = _for_frames(exported, frame_wh, [*catalog.sample_photos(), *own_images])
    write_whole(path, exported.to_bytes())
    return ExportResult(path, exported.spec.trained, check)


def as_onnx(source: Source, size: str | None = None, *, foreign: bool = False) -> OnnxModel:
    """Read an ONNX file, or export an earlier form in memory. With `foreign`, anyone's file will do, at `size`."""
    if source.form is Form.PLAN:
        raise EdgedetError(f"{source.path} is already an engine. Give the ONNX file that it was built from.")
    proto = read_proto(source.path) if source.form is Form.ONNX else None
    if proto and foreign and not is_own(proto):
        return as_it_is(proto, catalog.parse_size(size) if size else None, str(source.path))
    if size:
        raise EdgedetError(
            f"The input of {source.path} is fixed. --size is for another tool's ONNX file; "
            "an architecture takes NAME:size=WxH."
        )
    if proto:
        return OnnxModel.of(proto, source.path)
    return load_shipped(source.path) if source.form is Form.SHIPPED else _checked(source, [])[0]


def _checked(source: Source, images: Sequence[Path]) -> tuple[OnnxModel, Agreement]:
    if source.form is Form.SHIPPED and not images and not has_extra("train"):
        model = load_shipped(source.path)
        check, tolerance = compare_with_recording(model, source.path), RECORDING_TOLERANCE
    else:
        network = _network(source)
        from edgedet.export.from_torch import compare_with_network, convert

        model = load_shipped(source.path) if source.form is Form.SHIPPED else convert(network, str(source.path))
        photos = catalog.sample_photos()[: None if network.spec.trained else 1]
        check, tolerance = compare_with_network(model, network, [*photos, *images]), EXACT
    onnx.checker.check_model(model.proto, full_check=True)
    advice = "This is a fault in edgedet or in this version of PyTorch; please report it."
    return model, check.require(tolerance, f"The export of {model.source} differs from its checkpoint", advice)


def _for_frames(model: OnnxModel, frame_wh: tuple[int, int], images: Sequence[Path]) -> OnnxModel:
    framed = with_frame_size(model, frame_wh)
    outside, inside = OnnxBackend(model), OnnxBackend(framed)
    to_input = np.divide(model.spec.input_wh * 2, frame_wh * 2, dtype=np.float32)
    pairs = []
    for frame in read_frames(images, framed.spec):
        actual = inside.run(frame)
        pairs.append((outside.run(resize(frame[0], model.spec)), actual._replace(xyxy=actual.xyxy * to_input)))
    # OpenCV rounds to whole grey levels after it resizes, and the graph does not.
    check = compare_detections(pairs, model.spec, ON_A_GPU) if model.spec.trained else compare_scores(pairs)
    check.require(ON_A_GPU, f"With the resize in its graph, {model.source} differs", "Export it without --frame-size.")
    return framed


def _network(source: Source) -> "Network":
    checkpoint = None if source.form is Form.ARCHITECTURE else Checkpoint.read(source.path)
    require_extra("train", f"Exporting {source.stem}")
    from edgedet.nets.weights import from_checkpoint, untrained_network

    return from_checkpoint(checkpoint) if checkpoint else untrained_network(catalog.default_spec(str(source.path)))
