"""A graph in a lower precision, checked against the FP32 one."""

from collections.abc import Sequence
from pathlib import Path

from edgedet.engines.calibration_set import CalibrationSet
from edgedet.graph import fp16
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.agreement import TOLERANCES, Agreement, compare_detections, compare_heads, head_outputs
from edgedet.runtime.frame import read_frames
from edgedet.runtime.network_alone import compare_outputs
from edgedet.runtime.onnx_backend import OnnxBackend

_MOST_FOR_FP16, _MOST_FOR_RANGE = 100, 8


def checked_fp16(model: OnnxModel, images: CalibrationSet) -> tuple[OnnxModel, Agreement]:
    halved = fp16.to_fp16(model)
    return halved, checked(model, fp16.emulated(halved), images.check[:_MOST_FOR_FP16], "Build it without --fp16.")


def require_fp16_range(model: OnnxModel, images: CalibrationSet) -> None:
    """What an INT8 engine does not quantise runs in FP16."""
    advice = "Its layers that are not INT8 would run in FP16, so build it in FP32."
    checked(model, fp16.emulated(fp16.to_fp16(model)), images.check[:_MOST_FOR_RANGE], advice)


def checked(model: OnnxModel, lowered: OnnxModel, images: Sequence[Path], advice: str) -> Agreement:
    spec, precision = model.spec, lowered.spec.precision
    if spec.foreign_inputs:
        agreement = compare_outputs(OnnxBackend(model), OnnxBackend(lowered), images)
    elif spec.trained:
        expected, actual = OnnxBackend(model), OnnxBackend(lowered)
        pairs = ((expected.run(frame), actual.run(frame)) for frame in read_frames(images, spec))
        agreement = compare_detections(pairs, spec, TOLERANCES[precision])
    else:
        outputs = (head_outputs(each, read_frames(images, spec)) for each in (model, lowered))
        agreement = compare_heads(zip(*outputs, strict=True))
    return agreement.require(TOLERANCES[precision], f"{model.source} in {precision.upper()} differs from FP32", advice)
