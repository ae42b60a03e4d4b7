"""Benchmarks models on real images."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

import numpy as np

from edgedet import catalog
from edgedet.bench.accuracy import evaluate
from edgedet.bench.papers import paper_figure
from edgedet.bench.report import Accuracy, Latency, Report, Result
from edgedet.data.dataset import Dataset
from edgedet.data.images import find_images, read_image
from edgedet.data.reader import read_usable_dataset
from edgedet.devices import energy, meters
from edgedet.devices.cpu import cpu_name
from edgedet.devices.machine import power_mode
from edgedet.devices.target import Target, open_target
from edgedet.engines.cache import cached_engine
from edgedet.engines.gpu import open_engine
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.graph.cost import Cost, count_cost
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.session import usable_cores
from edgedet.runtime import timing, trtexec_backend
from edgedet.runtime.backend import Backend
from edgedet.runtime.detector import Detector
from edgedet.runtime.frame import resize
from edgedet.runtime.loading import onnx_backend, open_backend
from edgedet.runtime.trtexec_backend import TrtexecBackend
from edgedet.sidecar import Engine, Sidecar
from edgedet.sources import Form, locate

log = logging.getLogger(__name__)

_MOST_IMAGES = 32
ENERGY_SECONDS = 3
_DRIFT = 0.1
_WHOLE_FRAME = "a decoded image to final boxes (resize, network, NMS); not capture, decoding, drawing or warm-up"
_ON_THE_GPU = "copy in, network and copy out, by trtexec's CUDA events; NOT resize, NMS, capture or warm-up"


@dataclass(frozen=True)
class _Subject:
    model: str
    backend: Backend
    cost: Cost
    sidecar: Sidecar | None = None


@dataclass(frozen=True)
class _Measured:
    timed: str
    stages_ms: dict[str, np.ndarray]
    gpu_ms: np.ndarray
    energy: energy.Energy | None


def benchmark(
    models: Sequence[str | Path],
    request: BuildRequest,
    *,
    backend: str | None = None,
    images: Path | None = None,
    data: Path | None = None,
    runs: int = 200,
) -> Report:
    """Time each model, first taking it as far along the road as `request` asks. `data` adds its accuracy."""
    if request.host is not None and backend not in (None, "tensorrt"):
        raise EdgedetError("Over --host, the only backend is tensorrt.")
    for model in models:
        locate(model)  # a mistyped name should not wait for a connection
    # RTX plans are built with no GPU, but timed on one.
    device = "cuda" if request.device == "rtx" else request.device
    with open_target(device, request.host, needs_tensorrt=backend in (None, "tensorrt")) as target:
        return benchmark_on(target, models, request, backend=backend, images=images, data=data, runs=runs)


def benchmark_on(
    target: Target,
    models: Sequence[str | Path],
    request: BuildRequest,
    *,
    backend: str | None = None,
    images: Path | None = None,
    data: Path | None = None,
    runs: int = 200,
) -> Report:
    if data and target.trtexec:
        raise EdgedetError(
            "--data cannot be scored through trtexec. Run `edgedet eval` on the ONNX file, or on the board."
        )
    dataset = read_usable_dataset(data) if data else None
    frames = [read_image(path) for path in (find_images(images) if images else catalog.sample_photos())[:_MOST_IMAGES]]
    with ExitStack() as stack:
        subjects = []
        for model in models:
            subjects.append(_prepare(str(model), request, backend, target))
            stack.enter_context(closing(subjects[-1].backend))
        here = [each for each in subjects if not isinstance(each.backend, TrtexecBackend)]
        times = iter(timing.time_frames([Detector(each.backend) for each in here], frames, runs))
        results = [
            _result(
                each,
                target,
                dataset,
                _through_trtexec(each.backend, target, frames[0], runs)
                if isinstance(each.backend, TrtexecBackend)
                else _in_process(each.backend, target, frames, next(times)),
            )
            for each in subjects
        ]
    return Report(
        edgedet_version=version("edgedet"),
        measured_at=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        images=f"{len(frames)} {f'images from {images}' if images else 'sample photos'}",
        results=tuple(results),
    )


def _prepare(model: str, request: BuildRequest, backend: str | None, target: Target) -> _Subject:
    source, on_gpu = locate(model), target.device != "cpu"
    if source.form is Form.PLAN:
        engine = Engine.read(source.path)
        _require_as_asked(model, engine.sidecar.spec.precision, engine.sidecar.spec.batch, request)
        runner = open_engine(engine, target) if on_gpu and not backend else open_backend(model, request.device, backend)
        return _Subject(model, runner, engine.sidecar.cost, engine.sidecar)
    exported = as_onnx(source)
    cost, is_cpu_engine = count_cost(exported.proto), exported.spec.precision == "int8" or exported.spec.batch > 1
    if is_cpu_engine and not target.shell.host:
        _require_as_asked(model, exported.spec.precision, exported.spec.batch, request)
        return _Subject(model, onnx_backend(exported, request.device or "cpu", backend), cost)
    if backend == "pytorch" or (on_gpu and backend not in (None, "tensorrt")):
        _require_as_asked(f"The {backend} backend", "fp32", 1, request)
        device = "cuda" if on_gpu else "cpu"
        return _Subject(
            model,
            open_backend(model, device, backend) if backend == "pytorch" else onnx_backend(exported, device, backend),
            cost,
        )
    if on_gpu:
        engine = Engine.read(cached_engine(exported, request, target))
        return _Subject(model, open_engine(engine, target), cost, engine.sidecar)
    if backend == "tensorrt":
        raise EdgedetError("The tensorrt backend needs a GPU. To use a board over SSH, give --host USER@BOARD.")
    if (request.precision, request.batch, request.dla_core) != ("fp32", 1, None):
        exported = OnnxModel.read(cached_engine(exported, request, target))
    return _Subject(model, onnx_backend(exported, "cpu", backend), cost)


def _require_as_asked(what: str, precision: str, batch: int, request: BuildRequest) -> None:
    if request.precision not in ("fp32", precision) or request.batch not in (1, batch):
        raise EdgedetError(
            f"{what} runs in {precision.upper()} with batch {batch}. For anything else, build from the exported file."
        )


def _in_process(backend: Backend, target: Target, frames: Sequence[np.ndarray], times: timing.Times) -> _Measured:
    used = None
    if backend.gpu:
        jetson = target.machine.is_jetson
        # Meters take ten readings a second, so they get a steady run of their own.
        with meters.tegrastats_readings() if jetson else meters.nvml_readings() as readings:
            ms_per_image = timing.keep_busy(Detector(backend), frames, ENERGY_SECONDS)
        source, mode = (meters.TEGRASTATS, power_mode(target.shell)) if jetson else (meters.NVML, None)
        used = energy.summarise(readings, source, ms_per_image, mode) if readings or mode else None
    return _Measured(_WHOLE_FRAME, dict(zip(timing.STAGES, times.stages_ms.T, strict=True)), times.gpu_ms, used)


def _through_trtexec(backend: TrtexecBackend, target: Target, frame: np.ndarray, runs: int) -> _Measured:
    jetson = target.machine.is_jetson
    times = backend.time(resize(frame, backend.spec), runs, ENERGY_SECONDS if jetson else 0)
    ms_per_image = times.ms_between_runs / backend.spec.batch
    used = (
        energy.summarise(times.readings, meters.TEGRASTATS, ms_per_image, power_mode(target.shell)) if jetson else None
    )
    return _Measured(
        _ON_THE_GPU,
        dict(zip(trtexec_backend.STAGES, times.stages_ms.T, strict=True)),
        times.stages_ms.sum(axis=1),
        used,
    )


def _result(subject: _Subject, target: Target, dataset: Dataset | None, measured: _Measured) -> Result:
    backend, spec, sidecar = subject.backend, subject.backend.spec, subject.sidecar
    whole = np.sum(list(measured.stages_ms.values()), axis=0)
    scored = evaluate(backend, dataset) if dataset and spec.trained else None
    return Result(
        model=subject.model,
        architecture=spec.architecture,
        input_wh=spec.input_wh,
        trained=spec.trained,
        device=("cuda" if target.device == "cpu" else target.device) if backend.gpu else "cpu",
        hardware=(target.machine.gpu or backend.gpu) if backend.gpu else f"{cpu_name()}, {usable_cores()} cores",
        host=target.shell.host,
        backend=backend.name,
        backend_version=backend.version,
        precision=spec.precision,
        layer_precisions=sidecar.layer_precisions if sidecar else None,
        dla_core=sidecar.dla_core if sidecar else None,
        gpu_fallback_layers=sidecar.gpu_fallback_layers if sidecar else None,
        batch=spec.batch,
        runs=len(whole),
        timed=measured.timed,
        latency_ms=Latency.of(whole),
        stages_ms={stage: Latency.of(column) for stage, column in measured.stages_ms.items()},
        gpu_ms=None if np.isnan(measured.gpu_ms).any() else Latency.of(measured.gpu_ms),
        fps=round(1000 * spec.batch / whole.mean(), 2),
        parameters=subject.cost.parameters,
        macs=subject.cost.macs,
        paper=paper_figure(spec),
        energy=measured.energy,
        warnings=_warnings(whole, measured.energy),
        accuracy=Accuracy(metric=scored.metric, map=scored.map, split=scored.split, images=scored.images)
        if scored
        else None,
    )


def _warnings(whole_ms: np.ndarray, used: energy.Energy | None) -> tuple[str, ...]:
    found = []
    quarter = len(whole_ms) // 4
    if quarter >= 5:
        first, last = np.median(whole_ms[:quarter]), np.median(whole_ms[-quarter:])
        if abs(last / first - 1) > _DRIFT:
            found.append(
                f"Times drifted from {first:.2f} to {last:.2f} ms during the run: clocks or load were not steady."
            )
    if used and used.throttled:
        found.append("The GPU throttled. Check its cooling and its power supply.")
    return tuple(found)
