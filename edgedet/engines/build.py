"""`edgedet build-engine`: any earlier form of a model to an engine file."""

import logging
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgedet import catalog
from edgedet.arguments import PathLike
from edgedet.backends.base import Backend, Engine, Runner
from edgedet.backends.registry import choose_backend
from edgedet.data.images import read_image
from edgedet.devices.target import Target, open_target
from edgedet.engines.building import build
from edgedet.engines.opening import open_model
from edgedet.engines.request import BuildRequest, as_request
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.files import write_together
from edgedet.graph.onnx_file import OnnxGraph
from edgedet.inference.comparison import Agreement
from edgedet.inference.resize import graph_inputs
from edgedet.inference.timing import network_timer, time_in_turns
from edgedet.sources import locate
from edgedet.spec import ModelSpec, Precision

log = logging.getLogger(__name__)

_TIMED_RUNS = 20
_WARMUP_S = 0.1  # the build has already raised the clocks


@dataclass(frozen=True)
class BuildResult:
    path: Path
    device: str
    precision: Precision
    trained: bool | None
    """None for a graph that was not imported."""
    check: Agreement | None
    """The lowered graph against FP32."""
    checked_on_gpu: str | None = None
    layer_precisions: dict[str, int] | None = None
    gpu_fallback_layers: tuple[str, ...] | None = None
    speedup: float | None = None
    """Of INT8 over `speedup_over`, where both could be run."""
    speedup_over: Precision | None = None
    skips_padding: bool = False


def build_engine(
    model: PathLike,
    request: BuildRequest | None = None,
    output: PathLike | None = None,
    *,
    target: Target | None = None,
    compare: bool = True,
) -> BuildResult:
    """Build an engine, check it against FP32 and write it.

    With `compare`, an INT8 engine is also timed against the next precision. `target` is a device that is already
    connected, to use in place of the request's.
    """
    source, request = locate(model), as_request(request)
    exported = as_onnx(source, request.size, unimported=True)
    with nullcontext(target) if target else open_target(request.device, request.host) as device:
        backend = choose_backend(device)
        likeliest = request.precisions(backend, calibrated=source.calibration is not None)[0]
        with source.output(output, f".{likeliest}{backend.suffix}") as path:
            engine, check = build(exported, request, backend, source.calibration)
            precision, facts = engine.spec.precision, backend.facts(engine)
            if output is not None or precision == likeliest:
                write_together(engine.files(path))
            else:  # a default name states the precision
                with source.output(None, f".{precision}{backend.suffix}") as path:
                    write_together(engine.files(path))
        result = BuildResult(
            path,
            backend.target.device,
            precision,
            engine.spec.trained,
            check,
            facts.checked_on_gpu,
            facts.layer_precisions,
            facts.gpu_fallback_layers,
            skips_padding=isinstance(engine.spec, ModelSpec) and bool(engine.spec.crops),
        )
        if precision != "int8" or not (compare and backend.can_run):
            return result
        return _with_speedup(result, engine, exported, request, backend)


def _with_speedup(
    result: BuildResult, engine: Engine, model: OnnxGraph, request: BuildRequest, backend: Backend
) -> BuildResult:
    baseline: Precision = "fp16" if "fp16" in backend.fast_precisions else "fp32"
    if backend.compiles:
        log.info("Wrote %s. Now building %s too, to see whether INT8 is faster.", result.path, baseline.upper())
    try:
        other = build(model, replace(request, precision=baseline, calib=None), backend).engine
        with closing(backend.open(other)) as slower, closing(_opened(result.path, engine, backend)) as faster:
            slow, fast = _network_ms([slower, faster])
    except EdgedetError as error:
        log.warning("The INT8 engine is sound, but it could not be timed against %s: %s", baseline.upper(), error)
        return result
    if slow < fast:
        log.warning("INT8 loses here: it runs at %.2f times the speed of %s.", slow / fast, baseline.upper())
    return replace(result, speedup=slow / fast, speedup_over=baseline)


def _opened(path: Path, engine: Engine, backend: Backend) -> Runner:
    """On a CPU the file is opened as `Detector` opens it, which leaves it compiled in the cache for its first use."""
    if backend.saves_runners:
        return open_model(path, BuildRequest(device="cpu"), quiet=True).runner
    return backend.open(engine)


def _network_ms(runners: list[Runner]) -> list[float]:
    photo = read_image(catalog.sample_photos()[0])
    on_device = [runner.time_on_device(graph_inputs(runner.spec, photo), _TIMED_RUNS) for runner in runners]
    runs = [np.sum(list(times.stages_ms.values()), axis=0) for times in on_device if times]
    if not runs:
        timers = [network_timer(each, photo) for each in runners]
        runs = [times.whole_ms for times in time_in_turns(timers, _TIMED_RUNS, _WARMUP_S)]
    return [float(np.median(each)) for each in runs]
