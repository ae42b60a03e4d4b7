"""Checks that a model keeps its results in FP16."""

from edgedet.graph import fp16
from edgedet.graph.onnx_file import OnnxGraph
from edgedet.inference.comparison import Agreement, require_like_fp32
from edgedet.quantise.calibration_set import CalibrationSet

_MOST_FOR_FP16, _MOST_FOR_RANGE = 100, 8


def check_fp16(model: OnnxGraph, images: CalibrationSet) -> Agreement:
    """Compare the model, rounded to FP16 after every layer, with FP32. Raises CheckFailedError if they differ."""
    emulated = fp16.emulated(fp16.to_fp16(model))
    return require_like_fp32(model, emulated, images.check[:_MOST_FOR_FP16], "Build it with --fp32.")


def require_fp16_range(model: OnnxGraph, images: CalibrationSet) -> None:
    """Check for overflow in FP16, in which an INT8 engine runs the layers that it does not quantise."""
    advice = "Its layers that are not INT8 would run in FP16, so build it with --fp32."
    require_like_fp32(model, fp16.emulated(fp16.to_fp16(model)), images.check[:_MOST_FOR_RANGE], advice)
