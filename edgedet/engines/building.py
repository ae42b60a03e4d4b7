"""Builds a checked engine in memory, with any backend."""

import logging
import shlex
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from edgedet.arguments import optional_path
from edgedet.backends.base import Backend, BuildJob, Engine, QuantisationPlan
from edgedet.backends.registry import reference_runner
from edgedet.engines.request import BuildRequest
from edgedet.errors import CheckFailedError, EdgedetError
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel
from edgedet.importing.simplify import simplified
from edgedet.inference.comparison import INTEGER, ON_A_GPU, Agreement, Tolerance, compare_runners
from edgedet.quantise.calibration import read_calibration
from edgedet.quantise.calibration_set import CalibrationSet, read_calibration_set
from edgedet.quantise.fp16 import check_fp16, require_fp16_range
from edgedet.quantise.int8 import quantise, quantise_untrained
from edgedet.spec import Precision

log = logging.getLogger(__name__)

_MOST_CHECKS = 100
MOST_CHECKS_OUT_OF_PROCESS = 8  # each starts a process and loads the engine


class Built(NamedTuple):
    engine: Engine
    check: Agreement | None
    """Its graph against FP32."""


def build(model: OnnxGraph, request: BuildRequest, backend: Backend, calibration: Path | None = None) -> Built:
    """Build in the precision asked for, or else in the fastest that passes its check.

    `calibration` is the file that shipped weights carry.
    """
    if not isinstance(model, OnnxModel):
        model = _buildable(model, request, backend)
    if model.spec.precision != "fp32" or model.spec.batch != 1:
        raise EdgedetError(f"{model.source} is already an engine for the CPU. Give the exported ONNX file.")
    *faster, last = request.precisions(backend, calibrated=calibration is not None)
    images = read_calibration_set(optional_path(request.calib, "calib"), trained=model.spec.trained is not False)
    for precision in faster:
        try:
            return _build_in(precision, model, request, backend, images, calibration)
        except CheckFailedError as error:
            log.warning("%s fails its check, so a slower precision is used. %s", precision.upper(), error.finding)
    return _build_in(last, model, request, backend, images, calibration)


def _buildable(graph: OnnxGraph, request: BuildRequest, backend: Backend) -> OnnxGraph:
    if request.precision == "int8" or request.calib or not backend.compiles or graph.spec.precision != "fp32":
        raise EdgedetError(
            f"{graph.source} was not written by edgedet. As it is, an FP32 file builds for a GPU in FP32 or FP16. "
            f"For INT8 or the CPU, import it first: {shlex.join(['edgedet', 'import', graph.source])}"
        )
    return graph.with_proto(simplified(graph.proto, graph.source, keep_ends=True))


def _build_in(
    precision: Precision,
    model: OnnxGraph,
    request: BuildRequest,
    backend: Backend,
    images: CalibrationSet,
    calibration: Path | None,
) -> Built:
    backend.require_builds(model, precision, request.dla_core)
    plan, check = None, check_fp16(model, images) if precision == "fp16" else None
    if precision == "int8":
        assert isinstance(model, OnnxModel)
        plan, check = _plan_int8(model, request, backend, images, None if request.calib else calibration)
    command = request.command(model.source, precision)
    engine = backend.build(
        BuildJob(model, precision, plan, request.batch, request.dla_core, command, request.on_progress)
    )
    # A calibration that came with the weights has not yet met this machine's kernels.
    if backend.can_run and (backend.compiles or (plan and model.spec.trained and not request.calib)):
        request.on_progress(None, "Comparing the engine with the ONNX file")
        engine = _checked_on_device(engine, model, backend, images)
    request.on_progress(1, "")
    return Built(engine, check)


def _plan_int8(
    model: OnnxModel, request: BuildRequest, backend: Backend, images: CalibrationSet, calibration: Path | None
) -> tuple[QuantisationPlan, Agreement]:
    dialect = backend.dialect()
    carried = read_calibration(calibration, dialect) if calibration else None
    if model.spec.trained and not (carried or request.calib):
        raise EdgedetError("INT8 is calibrated on real images. Add --calib PATH: a folder of images or a data set.")
    if "fp16" in backend.fast_precisions:
        require_fp16_range(model, images)
    if not model.spec.trained:
        chosen, agreement = quantise_untrained(model, images, dialect)
        return chosen.plan(model, dialect), agreement
    if not carried:
        chosen, check = quantise(
            model,
            images,
            dialect,
            request.max_drop,
            request.on_progress,
            batch=request.batch,
            prefer_speed=request.prefer_speed,
        )
        return chosen.plan(model, dialect), check
    chosen, recorded = carried
    if request.size:  # the drop was measured at the model's own size
        recorded = recorded.unmeasured()
    if request.max_drop is not None:
        if recorded.drop is None or recorded.drop > request.max_drop:
            raise CheckFailedError(
                f"The calibration of {model.source} does not meet --max-drop {request.max_drop:g}: {recorded}",
                "Add --calib PATH to calibrate and check on your own images.",
            )
        recorded = recorded.replace(max_drop=request.max_drop, verdict="met")
    return chosen.plan(model, dialect), recorded


def tolerance_on_device(precision: Precision) -> Tolerance:
    return INTEGER if precision == "int8" else ON_A_GPU


def _checked_on_device(engine: Engine, model: OnnxGraph, backend: Backend, images: CalibrationSet) -> Engine:
    tolerance = tolerance_on_device(engine.spec.precision)
    photos = images.check[: MOST_CHECKS_OUT_OF_PROCESS if backend.out_of_process else _MOST_CHECKS]
    with closing(backend.open(engine)) as runner:
        check = compare_runners(reference_runner(model), runner, photos, tolerance)
        advice = "Try a higher precision, and report this with the output of `edgedet doctor`."
        check.require(tolerance, f"On the {runner.gpu or 'CPU'}, the engine differs from {model.source}", advice)
        return backend.mark_checked(engine, runner, str(check))
