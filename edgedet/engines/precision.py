"""An FP32 graph in a lower precision, checked against the original."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgedet.engines.calibration_set import CalibrationSet
from edgedet.graph import fp16
from edgedet.graph.calibration import Ranges, calibrate
from edgedet.graph.int8_cpu import to_cpu_int8
from edgedet.graph.int8_layout import Layer, find_layers, share_ranges, tensors_of
from edgedet.graph.int8_tensorrt import to_tensorrt_int8
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.agreement import TOLERANCES, Agreement, compare_detections, compare_heads, head_outputs
from edgedet.runtime.frame import read_frames
from edgedet.runtime.onnx_backend import OnnxBackend

_IMAGES_FOR_RANGE = 8
_INT8_ADVICE = "Calibrate on more images like those the model will see, or build it without --int8."


def checked_fp16(model: OnnxModel, images: CalibrationSet) -> tuple[OnnxModel, Agreement]:
    halved = fp16.to_fp16(model)
    return halved, _checked(model, fp16.emulated(halved), images.check, "Build it without --fp16.")


def require_fp16_range(model: OnnxModel, images: CalibrationSet) -> None:
    """What an INT8 engine does not quantise runs in FP16."""
    advice = "Its layers that are not INT8 would run in FP16, so build it in FP32."
    _checked(model, fp16.emulated(fp16.to_fp16(model)), images.check[:_IMAGES_FOR_RANGE], advice)


@dataclass(frozen=True)
class Int8Decision:
    layers: list[Layer]
    ranges: Ranges


def decide_int8(model: OnnxModel, images: CalibrationSet) -> Int8Decision:
    # A head's outputs become scores and box edges directly, where 256 levels would show.
    layers = [layer for layer in find_layers(model.proto.graph) if not layer.is_head]
    ranges = calibrate(model, tensors_of(layers), lambda: read_frames(images.calibrate, model.spec))
    return Int8Decision(layers, share_ranges(layers, ranges))


def checked_cpu_int8(model: OnnxModel, images: CalibrationSet) -> tuple[OnnxModel, Agreement]:
    decision = decide_int8(model, images)
    quantised = to_cpu_int8(model, decision.layers, decision.ranges)
    return quantised, _checked(model, quantised, images.check, _INT8_ADVICE)


def checked_tensorrt_int8(model: OnnxModel, images: CalibrationSet) -> tuple[OnnxModel, Int8Decision, Agreement]:
    decision = decide_int8(model, images)
    # Signed INT8 would cost pixels their lowest bit, and three channels gain nothing from it.
    decision = replace(decision, layers=[layer for layer in decision.layers if not layer.reads_pixels])
    quantised = to_tensorrt_int8(model, decision.layers, decision.ranges)
    return quantised, decision, _checked(model, quantised, images.check, _INT8_ADVICE)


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
