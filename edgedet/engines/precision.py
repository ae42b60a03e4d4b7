"""An FP32 graph in a lower precision, checked against the original."""

from collections.abc import Sequence
from pathlib import Path

from edgedet.engines.calibration_set import CalibrationSet
from edgedet.graph import fp16
from edgedet.graph.calibration import calibrate
from edgedet.graph.int8_cpu import to_cpu_int8
from edgedet.graph.int8_layout import find_layers, share_ranges, tensors_of
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.agreement import TOLERANCES, Agreement, compare_detections, compare_heads, head_outputs
from edgedet.runtime.frame import read_frames
from edgedet.runtime.onnx_backend import OnnxBackend


def checked_fp16(model: OnnxModel, images: CalibrationSet) -> tuple[OnnxModel, Agreement]:
    halved = fp16.to_fp16(model)
    return halved, _checked(model, fp16.emulated(halved), images.check, "Build it without --fp16.")


def checked_cpu_int8(model: OnnxModel, images: CalibrationSet) -> tuple[OnnxModel, Agreement]:
    # A head's outputs become scores and box edges directly, where 256 levels would show.
    layers = [layer for layer in find_layers(model.proto.graph) if not layer.is_head]
    ranges = calibrate(model, tensors_of(layers), lambda: read_frames(images.calibrate, model.spec))
    quantised = to_cpu_int8(model, layers, share_ranges(layers, ranges))
    advice = "Calibrate on more images like those the model will see, or build it without --int8."
    return quantised, _checked(model, quantised, images.check, advice)


def _checked(model: OnnxModel, lowered: OnnxModel, images: Sequence[Path], advice: str) -> Agreement:
    spec, precision = model.spec, lowered.spec.precision
    if spec.trained:
        expected, actual = OnnxBackend(model), OnnxBackend(lowered)
        pairs = ((expected.run(frame), actual.run(frame)) for frame in read_frames(images, spec))
        agreement = compare_detections(pairs, spec, TOLERANCES[precision])
    else:
        outputs = (head_outputs(each, read_frames(images, spec)) for each in (model, lowered))
        agreement = compare_heads(zip(*outputs, strict=True))
    return agreement.require(TOLERANCES[precision], f"{model.source} in {precision.upper()} differs from FP32", advice)
