"""Any earlier form of a model to an engine."""

import logging
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgedet import catalog
from edgedet.data.images import read_image
from edgedet.devices.local import runnable_device
from edgedet.engines.calibration_set import read_calibration_set
from edgedet.engines.precision import checked_cpu_int8, checked_fp16
from edgedet.engines.tensorrt_api import build_plan
from edgedet.errors import EdgedetError, require_extra
from edgedet.export.api import as_onnx
from edgedet.files import write_whole
from edgedet.graph.cost import count_cost
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.agreement import Agreement
from edgedet.runtime.detector import Detector
from edgedet.runtime.onnx_backend import OnnxBackend
from edgedet.runtime.timing import time_frames
from edgedet.sidecar import Sidecar, digest
from edgedet.sources import locate
from edgedet.spec import Precision

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildRequest:
    precision: Precision = "fp32"
    device: str | None = None
    calib: Path | None = None


@dataclass(frozen=True)
class BuildResult:
    path: Path
    device: str
    precision: Precision
    trained: bool
    check: Agreement | None
    """Against FP32."""
    speedup: float | None = None
    """Over FP32, where the engine could be run."""


def build_engine(model: str | Path, request: BuildRequest, output: Path | None = None) -> BuildResult:
    source = locate(model)
    path = source.output(output, engine_ending(request))
    return build_from_onnx(as_onnx(source), request, path)


def engine_ending(request: BuildRequest) -> str:
    return f".{request.precision}.{'engine' if request.device == 'rtx' else 'onnx'}"


def build_from_onnx(model: OnnxModel, request: BuildRequest, path: Path) -> BuildResult:
    if model.spec.precision != "fp32":
        raise EdgedetError(
            f"{model.source} is already an {model.spec.precision.upper()} engine. Give the exported ONNX file."
        )
    if request.precision == "int8" and request.calib is None and model.spec.trained:
        raise EdgedetError("INT8 is calibrated on real images. Add --calib PATH: a folder of images or a data set.")
    if request.device == "rtx":
        return _build_for_rtx(model, request, path)
    runnable_device(request.device)
    return _build_for_cpu(model, request, path)


def _build_for_cpu(model: OnnxModel, request: BuildRequest, path: Path) -> BuildResult:
    if request.precision == "fp16":
        raise EdgedetError("FP16 is no faster on a CPU. Use --int8 --calib PATH here, or --fp16 with --device rtx.")
    engine, check, speedup = model, None, None
    if request.precision == "int8":
        engine, check = checked_cpu_int8(model, read_calibration_set(request.calib, trained=model.spec.trained))
        speedup = _speedup(model, engine)
        if speedup < 1:
            log.warning("On this CPU the INT8 engine is slower than FP32 (%.2f times its speed).", speedup)
    write_whole(path, engine.to_bytes())
    return BuildResult(path, "cpu", request.precision, model.spec.trained, check, speedup)


def _speedup(model: OnnxModel, engine: OnnxModel) -> float:
    detectors = [Detector(OnnxBackend(each)) for each in (model, engine)]
    before, after = time_frames(detectors, [read_image(catalog.sample_photos()[0])], runs=10)
    return float(np.median(before.sum(1)) / np.median(after.sum(1)))


def _build_for_rtx(model: OnnxModel, request: BuildRequest, path: Path) -> BuildResult:
    if request.precision == "int8":
        raise EdgedetError("INT8 engines are built for --device cpu. For --device rtx, use --fp16.")
    require_extra("rtx", "Building for --device rtx")
    import tensorrt_rtx_bindings as trt

    graph, check = model, None
    if request.precision == "fp16":
        graph, check = checked_fp16(model, read_calibration_set(request.calib, trained=model.spec.trained))
    plan = build_plan(trt, graph)
    flags = ["--fp16"] if request.precision == "fp16" else []
    Sidecar(
        plan_sha256=digest(plan),
        device="rtx",
        runtime="tensorrt-rtx",
        runtime_version=trt.__version__,
        rebuild=shlex.join(["edgedet", "build-engine", model.source, *flags, "--device", "rtx"]),
        spec=graph.spec,
        cost=count_cost(model.proto),
    ).write(path, plan)
    return BuildResult(path, "rtx", request.precision, model.spec.trained, check)
