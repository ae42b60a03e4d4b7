"""Benchmarks models on real images, each as a `Detector` runs it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edgedet import __version__, catalog
from edgedet.arguments import PathLike, as_list, as_path, require_number
from edgedet.backends.base import DeviceTimes, Runner
from edgedet.backends.boards import FrameTimes, TimesFrames
from edgedet.bench.accuracy import evaluate
from edgedet.bench.cpu_board import benchmark_on_cpu_board
from edgedet.bench.layers import profile_layers
from edgedet.bench.loading import measure_loading
from edgedet.bench.papers import paper_figure
from edgedet.bench.report import Accuracy, Report, Result
from edgedet.data.dataset import Dataset
from edgedet.data.images import find_images, read_image
from edgedet.data.reader import read_usable_dataset
from edgedet.devices import energy, meters, tegrastats
from edgedet.devices.cpu import cpu_name, usable_cores
from edgedet.devices.jetson import power_mode
from edgedet.devices.readings import NVML, TEGRASTATS, energy_warnings
from edgedet.devices.target import Target, open_target
from edgedet.devices.times import WHOLE_FRAME, time_fields, time_warnings, whole_ms
from edgedet.engines.opening import OpenModel, open_model
from edgedet.engines.request import BuildRequest, as_request
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.graph.cost import Cost
from edgedet.importing.unimported import cost_of
from edgedet.inference import timing
from edgedet.inference.pipeline import STAGES
from edgedet.inference.resize import graph_inputs
from edgedet.runtime.detector import Detector
from edgedet.sources import locate
from edgedet.spec import ModelSpec

ENERGY_SECONDS = 3
_MOST_IMAGES = 32
_MOST_RUNS = 10_000_000
_MOST_PROFILE_RUNS = 30
_NETWORK_ALONE = "the network alone, on a ready tensor; NOT resize, normalisation, decoding, NMS or warm-up"
_ON_THE_GPU = "copy in, network and copy out, by CUDA events; NOT resize, NMS, capture or warm-up"


@dataclass(frozen=True)
class _Measured:
    timed: str
    stages_ms: Mapping[str, ArrayLike]
    gpu_ms: ArrayLike | None
    energy: energy.Energy | None
    backend: str | None = None
    """Set if that is not the runner's own."""
    warnings: Sequence[str] = ()


def benchmark(
    models: PathLike | Iterable[PathLike],
    request: BuildRequest | None = None,
    *,
    backend: str | None = None,
    images: PathLike | list[Path] | None = None,
    data: PathLike | None = None,
    runs: int = 200,
    profile: bool = False,
    target: Target | None = None,
    load_cost: bool = True,
    quiet: bool = False,
) -> Report:
    """Time each model as `Detector` would run it, or as `request` asks. `data` adds its accuracy.

    `target` is a device that is already connected, to use in place of the request's. Without `load_cost`, load time
    and memory are not measured, which saves starting a process. `quiet` leaves out the line that says what runs.
    """
    request, sources = as_request(request), list(map(locate, as_list(models)))
    require_number(runs, "runs", 1, _MOST_RUNS, whole=True)
    if not sources:
        raise EdgedetError("Give at least one model to benchmark.")
    host = target.shell.host if target else request.host
    if data is not None and host:
        raise EdgedetError("--data cannot be scored over --host. Run `edgedet eval` here, or on the board.")
    dataset = None if data is None else read_usable_dataset(as_path(data, "data"))
    photos, origin = _photos(images)
    timed_on = f"{len(photos)} {origin}"
    if host and request.device == "cpu" and not target:
        flags = [f"--runs={runs}", *["--profile"] * profile, *[f"--backend={backend}"] * bool(backend)]
        report = benchmark_on_cpu_board(sources, request, photos if images else [], flags)
        return Report(results=tuple(each.replace(images=timed_on) for each in report.results))
    frames = list(map(read_image, photos))
    with ExitStack() as stack:
        # RTX plans are built with no GPU, but timed on one.
        device = "cuda" if request.device == "rtx" else request.device
        target = target or stack.enter_context(open_target(device, request.host))
        opened = []
        for source in sources:
            opened.append(open_model(source.name, request, backend, target, quiet=quiet))
            stack.enter_context(closing(opened[-1].runner))
        if dataset and (reasons := [each.backend.out_of_process for each in opened if each.backend.out_of_process]):
            raise EdgedetError(f"--data needs a backend that runs in this process. {reasons[0]}")
        results = []
        for source, model, measured in zip(sources, opened, _measure(opened, frames, runs), strict=True):
            cost = model.backend.facts(model.engine).cost or cost_of(
                as_onnx(source, request.size) if model.backend.runs_checkpoints else model.engine
            )
            details = _details(model, cost, backend, frames[0], runs if profile else 0, dataset, load_cost)
            results.append(_result(source.name, model, cost, measured, timed_on).replace(**details))
    return Report(results=tuple(results))


def _photos(images: PathLike | list[Path] | None) -> tuple[list[Path], str]:
    """The images to time on, and words for where they are from."""
    if images is None:
        return catalog.sample_photos(), "sample photos"
    if isinstance(images, list):
        return images[:_MOST_IMAGES], "given images"
    return find_images(as_path(images, "images"))[:_MOST_IMAGES], f"images from {images}"


def _measure(models: Sequence[OpenModel], frames: Sequence[np.ndarray], runs: int) -> Iterable[_Measured]:
    timers = [_timer(each.runner, frames) for each in models if not each.backend.out_of_process]
    in_process = zip(timers, timing.time_in_turns(timers, runs), strict=True)
    for model in models:
        runner, target = model.runner, model.backend.target
        if model.backend.out_of_process:
            yield _out_of_process(runner, target, frames, runs)
        else:
            yield _in_process(runner, target, *next(in_process))


def _timer(runner: Runner, frames: Sequence[np.ndarray]) -> timing.Timer:
    if isinstance(runner.spec, ModelSpec):
        return timing.frame_timer(runner, Detector(runner).detect_batch, frames)
    return timing.network_timer(runner, frames[0])


def _in_process(runner: Runner, target: Target, timer: timing.Timer, times: timing.Times) -> _Measured:
    used = None
    if runner.gpu:
        jetson = target.machine.is_jetson
        # Meters take ten readings a second, so they get a steady run of their own.
        with tegrastats.readings() if jetson else meters.nvml_readings() as readings:
            ms_per_image = timing.keep_busy(timer, ENERGY_SECONDS) / runner.spec.batch
        source, mode = (TEGRASTATS, power_mode(target.shell)) if jetson else (NVML, None)
        used = energy.summarise(readings, source, ms_per_image, mode) if readings or jetson else None
    stages = dict(zip(STAGES, times.stages_ms.T, strict=True))
    if isinstance(runner.spec, ModelSpec):
        return _Measured(WHOLE_FRAME, stages, times.gpu_ms, used)
    return _Measured(_NETWORK_ALONE, {"network": stages["network"]}, times.gpu_ms, used)


def _out_of_process(runner: Runner, target: Target, frames: Sequence[np.ndarray], runs: int) -> _Measured:
    """Time whole frames on the device, or if that cannot be done, the network alone."""
    seconds, warnings = math.ceil(ENERGY_SECONDS) if target.machine.is_jetson else 0, list[str]()

    def measured(timed: str, times: DeviceTimes | FrameTimes, gpu_ms: ArrayLike | None) -> _Measured:
        used, ms_per_image = None, times.ms_between_runs / runner.spec.batch
        if target.machine.is_jetson:
            used = energy.summarise(times.readings, TEGRASTATS, ms_per_image, power_mode(target.shell))
        return _Measured(timed, times.stages_ms, gpu_ms, used, warnings=warnings)

    if isinstance(runner, TimesFrames) and isinstance(runner.spec, ModelSpec):
        try:
            whole = runner.time_frames(frames, runs, seconds)
            return replace(measured(whole.timed, whole, whole.gpu_ms), backend=whole.backend, warnings=whole.warnings)
        except EdgedetError as error:
            warnings.append(f"Only the network was timed. {error}")
    network = runner.time_on_device(graph_inputs(runner.spec, frames[0]), runs, seconds)
    assert network
    return measured(_ON_THE_GPU, network, whole_ms(network.stages_ms))


def _details(
    model: OpenModel,
    cost: Cost,
    backend: str | None,
    frame: np.ndarray,
    profile_runs: int,
    dataset: Dataset | None,
    load_cost: bool,
) -> dict[str, object]:
    """Measure what would disturb the timing: the layers, the load time and memory, and the accuracy."""
    runner, details = model.runner, dict[str, object]()
    if profile_runs:
        times = runner.profile(graph_inputs(runner.spec, frame), min(profile_runs, _MOST_PROFILE_RUNS))
        details["layers"] = profile_layers(times, cost, runner.spec.batch)
    if load_cost and model.path and not model.backend.out_of_process and isinstance(runner.spec, ModelSpec):
        if model.backend.saves_runners:  # so that the start that is measured is a usual one, and not the first
            open_model(model.path, BuildRequest(device="cpu"), backend, quiet=True).runner.close()
        details |= dict(measure_loading(model.path, "cuda" if runner.gpu else "cpu", backend) or {})
    if dataset and runner.spec.trained is not False:
        scored, name = evaluate(runner, dataset), dataset.path.absolute().name
        details["accuracy"] = Accuracy(
            metric=scored.metric, map=scored.map, data=name, split=scored.split, images=scored.images
        )
    return details


def _result(name: str, model: OpenModel, cost: Cost, measured: _Measured, images: str) -> Result:
    runner, spec, target, facts = (
        model.runner,
        model.runner.spec,
        model.backend.target,
        model.backend.facts(model.engine),
    )
    return Result(
        model=name,
        architecture=spec.architecture,
        input_wh=spec.input_wh,
        trained=spec.trained,
        device=target.device,
        hardware=(target.machine.gpu or runner.gpu) if runner.gpu else f"{cpu_name()}, {usable_cores()} cores",
        host=target.shell.host,
        backend=measured.backend or runner.name,
        backend_version=runner.version,
        precision=spec.precision,
        layer_precisions=facts.layer_precisions,
        dla_core=facts.dla_core,
        gpu_fallback_layers=facts.gpu_fallback_layers,
        batch=spec.batch,
        edgedet_version=__version__,
        images=images,
        timed=measured.timed,
        parameters=cost.parameters,
        macs=cost.macs,
        paper=paper_figure(spec),
        energy=measured.energy,
        warnings=(*measured.warnings, *_warnings(whole_ms(measured.stages_ms), measured.energy)),
        **time_fields(measured.stages_ms, measured.gpu_ms, spec.batch),
    )


def _warnings(whole: np.ndarray, used: energy.Energy | None) -> tuple[str, ...]:
    return (*time_warnings(whole), *(energy_warnings(dict(used)) if used else ()))
