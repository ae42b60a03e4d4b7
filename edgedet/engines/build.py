"""Any earlier form of a model to an engine."""

import logging
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgedet import catalog
from edgedet.data.images import read_image
from edgedet.devices.profiles import fast_precisions
from edgedet.devices.target import Target, open_target
from edgedet.engines.calibration_set import CalibrationSet, read_calibration_set
from edgedet.engines.gpu import build_for_gpu, network_ms
from edgedet.engines.int8 import CPU, quantise
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.files import write_whole
from edgedet.graph import foreign
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.portability import with_batch
from edgedet.runtime.agreement import Agreement
from edgedet.runtime.loading import cpu_backend
from edgedet.runtime.timing import time_frames
from edgedet.sources import locate
from edgedet.spec import Precision

log = logging.getLogger(__name__)

LARGEST_BATCH = 256


@dataclass(frozen=True)
class BuildResult:
    path: Path
    device: str
    precision: Precision
    trained: bool | None
    """None for a foreign graph."""
    check: Agreement | None
    """The lowered graph against FP32."""
    checked_on_gpu: str | None = None
    layer_precisions: dict[str, int] | None = None
    gpu_fallback_layers: tuple[str, ...] | None = None
    speedup: float | None = None
    """Of INT8 over `speedup_over`, where both could be run."""
    speedup_over: Precision | None = None


def build_engine(model: str | Path, request: BuildRequest, output: Path | None = None) -> BuildResult:
    source = locate(model)
    exported = as_onnx(source, request.size, foreign=True)
    with open_target(request.device, request.host) as target:
        return build_from_onnx(exported, request, target, source.output(output, engine_ending(request, target)))


def engine_ending(request: BuildRequest, target: Target) -> str:
    return f".{request.precision}.{'onnx' if target.device == 'cpu' else 'engine'}"


def build_from_onnx(
    model: OnnxModel, request: BuildRequest, target: Target, path: Path, *, race: bool = True
) -> BuildResult:
    """With `race`, an INT8 engine is timed against the best precision above it."""
    if model.spec.foreign_inputs:
        model = _buildable(model, request, target)
    if model.spec.precision != "fp32" or model.spec.batch != 1:
        raise EdgedetError(f"{model.source} is already an engine for the CPU. Give the exported ONNX file.")
    if request.precision == "int8" and request.calib is None and model.spec.trained:
        raise EdgedetError("INT8 is calibrated on real images. Add --calib PATH: a folder of images or a data set.")
    if not 1 <= request.batch <= LARGEST_BATCH:
        raise EdgedetError(f"A batch holds 1 to {LARGEST_BATCH} images, not {request.batch}.")
    if target.device == "cpu" and (request.precision == "fp16" or request.dla_core is not None):
        raise EdgedetError(
            "FP16 and the DLA are for GPUs. On this CPU use --int8 --calib PATH; for a board add --host USER@BOARD; "
            "for an RTX card that is not here, --device rtx."
        )
    images = read_calibration_set(request.calib, trained=not model.spec.is_untrained)
    build = _for_cpu if target.device == "cpu" else _for_gpu
    result = build(model, request, images, target, path, race and request.precision == "int8" and target.can_run)
    if result.speedup and result.speedup < 1:
        log.warning(
            "INT8 loses here: it runs at %.2f times the speed of %s.", result.speedup, str(result.speedup_over).upper()
        )
    return result


def _buildable(model: OnnxModel, request: BuildRequest, target: Target) -> OnnxModel:
    if request.precision == "int8" or target.device == "cpu" or model.spec.precision != "fp32":
        raise EdgedetError(
            f"{model.source} was not written by edgedet. As it is, an FP32 file builds for TensorRT in FP32 or FP16. "
            f"For INT8 or the CPU, import it first: {shlex.join(['edgedet', 'import', model.source])}"
        )
    return replace(model, proto=foreign.simplified(model.proto, model.source, keep_ends=True))


def _for_cpu(
    model: OnnxModel, request: BuildRequest, images: CalibrationSet, target: Target, path: Path, race: bool
) -> BuildResult:
    engine, check = model, None
    if request.precision == "int8":
        decision, check = quantise(model, request, images, CPU)
        engine = decision.graph
        request.on_progress(1, "")
    write_whole(path, with_batch(engine, request.batch).to_bytes())
    result = BuildResult(path, "cpu", request.precision, model.spec.trained, check)
    if not race:
        return result
    before, after = time_frames(
        [cpu_backend(model), cpu_backend(engine)], [read_image(catalog.sample_photos()[0])], runs=10
    )
    return replace(result, speedup=float(np.median(before.whole_ms) / np.median(after.whole_ms)), speedup_over="fp32")


def _for_gpu(
    model: OnnxModel, request: BuildRequest, images: CalibrationSet, target: Target, path: Path, race: bool
) -> BuildResult:
    engine, check = build_for_gpu(model, request, images, target)
    built = engine.sidecar
    result = BuildResult(
        path,
        target.device,
        request.precision,
        None if model.spec.foreign_inputs else model.spec.trained,
        check,
        built.checked_on_gpu,
        built.layer_precisions,
        built.gpu_fallback_layers,
    )
    engine.write(path)
    if not race:
        return result
    rival: Precision = "fp16" if "fp16" in fast_precisions(target.machine.sm) else "fp32"
    log.info("Wrote %s. Now building %s too, to see whether INT8 is faster.", path, rival.upper())
    try:
        other, _ = build_for_gpu(model, replace(request, precision=rival), images, target)
        return replace(result, speedup=network_ms(other, target) / network_ms(engine, target), speedup_over=rival)
    except EdgedetError as error:
        log.warning("The INT8 engine is sound, but it could not be timed against %s: %s", rival.upper(), error)
        return result
