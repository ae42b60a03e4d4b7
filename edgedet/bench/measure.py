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
from edgedet.bench.footprint import measure_footprint
from edgedet.bench.layers import profile_layers
from edgedet.bench.papers import paper_figure
from edgedet.bench.report import Accuracy, Latency, Report, Result
from edgedet.bench.subjects import Subject, prepare
from edgedet.data.dataset import Dataset
from edgedet.data.images import find_images, read_image
from edgedet.data.reader import read_usable_dataset
from edgedet.devices import energy, meters
from edgedet.devices.cpu import cpu_name
from edgedet.devices.machine import power_mode
from edgedet.devices.target import Target, open_target
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.session import usable_cores
from edgedet.runtime import timing, trtexec_backend
from edgedet.runtime.backend import Backend
from edgedet.runtime.network_alone import feed
from edgedet.runtime.trtexec_backend import TrtexecBackend
from edgedet.sources import locate

log = logging.getLogger(__name__)

_MOST_IMAGES = 32
ENERGY_SECONDS = 3
_MOST_PROFILE_RUNS = 30
_DRIFT = 0.1
_NOISY_P90 = 1.25
_WHOLE_FRAME = "a decoded image to final boxes (resize, network, NMS); not capture, decoding, drawing or warm-up"
_NETWORK_ALONE = "the network alone, on a ready tensor; NOT resize, normalisation, decoding, NMS or warm-up"
_ON_THE_GPU = "copy in, network and copy out, by trtexec's CUDA events; NOT resize, NMS, capture or warm-up"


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
    profile: bool = False,
) -> Report:
    """Time each model, first taking it as far along the road as `request` asks. `data` adds its accuracy."""
    if request.host is not None and backend not in (None, "tensorrt"):
        raise EdgedetError("Over --host, the only backend is tensorrt.")
    for model in models:
        locate(model)  # a mistyped name should not wait for a connection
    # RTX plans are built with no GPU, but timed on one.
    device = "cuda" if request.device == "rtx" else request.device
    with open_target(device, request.host, needs_tensorrt=backend in (None, "tensorrt")) as target:
        return benchmark_on(
            target, models, request, backend=backend, images=images, data=data, runs=runs, profile=profile
        )


def benchmark_on(
    target: Target,
    models: Sequence[str | Path],
    request: BuildRequest,
    *,
    backend: str | None = None,
    images: Path | None = None,
    data: Path | None = None,
    runs: int = 200,
    profile: bool = False,
) -> Report:
    if data and target.trtexec:
        raise EdgedetError(
            "--data cannot be scored through trtexec. Run `edgedet eval` on the ONNX file, or on the board."
        )
    dataset = read_usable_dataset(data) if data else None
    frames = [read_image(path) for path in (find_images(images) if images else catalog.sample_photos())[:_MOST_IMAGES]]
    timed_on = f"{len(frames)} {f'images from {images}' if images else 'sample photos'}"
    with ExitStack() as stack:
        subjects = []
        for model in models:
            subjects.append(prepare(str(model), request, backend, target))
            stack.enter_context(closing(subjects[-1].backend))
        here = [each for each in subjects if not isinstance(each.backend, TrtexecBackend)]
        times = iter(timing.time_frames([each.backend for each in here], frames, runs))
        results = []
        for subject in subjects:
            if isinstance(subject.backend, TrtexecBackend):
                measured = _through_trtexec(subject.backend, target, frames[0], runs)
            else:
                measured = _in_process(subject.backend, target, frames, next(times))
            details = _details(subject, backend, frames[0], runs if profile else 0)
            results.append(_result(subject, target, dataset, measured, timed_on).replace(**details))
    return Report(results=tuple(results))


def _details(subject: Subject, backend: str | None, frame: np.ndarray, profile_runs: int) -> dict[str, object]:
    """What is measured apart from the timing, so as not to disturb it."""
    runner, details = subject.backend, dict[str, object]()
    if profile_runs:
        times = runner.profile(feed(runner.spec, frame), min(profile_runs, _MOST_PROFILE_RUNS))
        details["layers"] = profile_layers(times, subject.cost, runner.spec.batch)
    if not (isinstance(runner, TrtexecBackend) or runner.spec.foreign_inputs):
        model = subject.runs_from.to_bytes() if isinstance(subject.runs_from, OnnxModel) else subject.runs_from
        details |= dict(measure_footprint(model, "cuda" if runner.gpu else "cpu", backend) or {})
    return details


def _in_process(backend: Backend, target: Target, frames: Sequence[np.ndarray], times: timing.Times) -> _Measured:
    used = None
    if backend.gpu:
        jetson = target.machine.is_jetson
        # Meters take ten readings a second, so they get a steady run of their own.
        with meters.tegrastats_readings() if jetson else meters.nvml_readings() as readings:
            ms_per_image = timing.keep_busy(backend, frames, ENERGY_SECONDS)
        source, mode = (meters.TEGRASTATS, power_mode(target.shell)) if jetson else (meters.NVML, None)
        used = energy.summarise(readings, source, ms_per_image, mode) if readings or mode else None
    stages = dict(zip(timing.STAGES, times.stages_ms.T, strict=True))
    if backend.spec.foreign_inputs:
        return _Measured(_NETWORK_ALONE, {"network": stages["network"]}, times.gpu_ms, used)
    return _Measured(_WHOLE_FRAME, stages, times.gpu_ms, used)


def _through_trtexec(backend: TrtexecBackend, target: Target, frame: np.ndarray, runs: int) -> _Measured:
    jetson = target.machine.is_jetson
    times = backend.time(feed(backend.spec, frame), runs, ENERGY_SECONDS if jetson else 0)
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


def _result(subject: Subject, target: Target, dataset: Dataset | None, measured: _Measured, images: str) -> Result:
    backend, spec, sidecar = subject.backend, subject.backend.spec, subject.sidecar
    whole = np.sum(list(measured.stages_ms.values()), axis=0)
    return Result(
        model=subject.model,
        architecture=spec.architecture,
        input_wh=spec.input_wh,
        trained=None if spec.foreign_inputs else spec.trained,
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
        edgedet_version=version("edgedet"),
        measured_at=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        images=images,
        runs=len(whole),
        percentiles_ms=np.percentile(whole, range(100)).round(4).tolist(),
        timed=measured.timed,
        latency_ms=Latency.of(whole),
        stages_ms={stage: Latency.of(column) for stage, column in measured.stages_ms.items()},
        gpu_ms=None if np.isnan(measured.gpu_ms).any() else Latency.of(measured.gpu_ms),
        fps=round(1000 * spec.batch / whole.mean(), 2),
        parameters=subject.cost.parameters,
        macs=subject.cost.macs,
        paper=paper_figure(spec),
        energy=measured.energy,
        noisy=_is_noisy(whole),
        warnings=_warnings(whole, measured.energy),
        accuracy=_accuracy(backend, dataset) if dataset and not spec.is_untrained else None,
    )


def _accuracy(backend: Backend, dataset: Dataset) -> Accuracy:
    scored, name = evaluate(backend, dataset), dataset.path.absolute().name
    return Accuracy(metric=scored.metric, map=scored.map, data=name, split=scored.split, images=scored.images)


def _is_noisy(whole_ms: np.ndarray) -> bool:
    return bool(np.percentile(whole_ms, 90) > _NOISY_P90 * np.median(whole_ms))


def _warnings(whole_ms: np.ndarray, used: energy.Energy | None) -> tuple[str, ...]:
    found = []
    quarter = len(whole_ms) // 4
    if quarter >= 5:
        first, last = np.median(whole_ms[:quarter]), np.median(whole_ms[-quarter:])
        if abs(last / first - 1) > _DRIFT:
            found.append(
                f"Times drifted from {first:.2f} to {last:.2f} ms during the run: clocks or load were not steady."
            )
    if _is_noisy(whole_ms):
        found.append("A noisy run: p90 is over a quarter above p50. Close other programs, and run it again.")
    if used and used.throttled:
        found.append("The GPU throttled. Check its cooling and its power supply.")
    return tuple(found)
