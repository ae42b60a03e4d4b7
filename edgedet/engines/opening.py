"""The one way to open a model: any form of it becomes the fastest checked engine for the device, ready to run."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgedet.arguments import PathLike, optional_path
from edgedet.backends.base import Backend, Engine, Runner
from edgedet.backends.registry import backend_for_plan, choose_backend, read_plan
from edgedet.devices.machine import Machine
from edgedet.devices.target import Target, open_target
from edgedet.engines.cache import cache_key, cached
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.export.api import as_checkpoint, as_onnx
from edgedet.graph.onnx_file import OnnxGraph, OnnxModel
from edgedet.sources import Form, Source, locate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenModel:
    runner: Runner
    backend: Backend
    engine: Any
    path: PathLike | None
    """Opens the same engine without building anything; None if it is only in memory."""


def open_model(
    model: PathLike, request: BuildRequest, backend: str | None = None, target: Target | None = None
) -> OpenModel:
    """Open an engine as it is. Export and build any earlier form first, or take that engine from the cache.

    By default the result can run frames in this process. A caller that only times it passes a `target`, which may be
    another machine; the model may then also be a graph that was not imported.
    """
    source = locate(model)
    with nullcontext(target) if target else open_target(request.device) as device:
        chosen, engine, path = _engine(source, request, backend, device, for_frames=target is None)
        runner = chosen.open(engine)
    if runner.spec.trained is False:
        log.warning("%s is untrained: it is for measuring speed, and its boxes mean nothing.", source.name)
    log.info("Running %s: %s.", source.name, runner)
    return OpenModel(runner, chosen, engine, path)


def _engine(
    source: Source, request: BuildRequest, name: str | None, target: Target, *, for_frames: bool
) -> tuple[Backend, Any, PathLike | None]:
    if source.form is Form.PLAN:
        plan = _as_asked(read_plan(source.path), request)
        return backend_for_plan(target, name, plan, in_process=for_frames), plan, source.path
    graph = as_onnx(source, request.size, unimported=not for_frames) if source.form is Form.ONNX else None
    if graph and (graph.spec.precision == "int8" or graph.spec.batch > 1):
        if target.was_named and target.device != "cpu":
            raise EdgedetError(f"{graph.source} is an engine for the CPU. For a GPU, give the exported ONNX file.")
        on_cpu = replace(target, device="cpu", machine=Machine())
        return choose_backend(on_cpu, name, engine=graph), _as_asked(graph, request), source.path
    backend = choose_backend(target, name, in_process=for_frames)
    needs_no_build = request.precisions(backend, calibrated=source.calibration is not None) == ["fp32"]
    needs_no_build = needs_no_build and request.batch == 1 and request.dla_core is None and not backend.compiles
    if backend.runs_checkpoints:
        if graph or not needs_no_build:
            raise EdgedetError(f"{name} runs a checkpoint, in FP32 and one image at a time. Leave out --backend.")
        return backend, as_checkpoint(source, request.size), None if request.size else source.name
    if graph and needs_no_build:
        return backend, graph, source.path
    return backend, *_cached_engine(source, graph, request, backend)


def _as_asked(engine: Engine, request: BuildRequest) -> Engine:
    spec = engine.spec
    if request.precision not in (None, spec.precision) or request.batch not in (1, spec.batch) or request.size:
        raise EdgedetError(
            f"{engine.source} is an engine: it runs in {spec.precision.upper()} with batch {spec.batch}, at "
            f"{spec.input_wh[0]}x{spec.input_wh[1]}. For anything else, give the model that it was built from."
        )
    return engine


def _cached_engine(
    source: Source, graph: OnnxGraph | None, request: BuildRequest, backend: Backend
) -> tuple[Engine, Path | None]:
    def build_it() -> Engine:
        from edgedet.engines.building import build

        if backend.compiles:  # as a warning, so that a program with no logging set up does not seem to hang
            log.warning("Building an engine of %s with %s. This takes some minutes, once.", source.name, backend)
        return build(graph or as_onnx(source, request.size), request, backend, source.calibration).engine

    precisions = request.precisions(backend, calibrated=source.calibration is not None)
    dialect = backend.dialect().name if "int8" in precisions else None
    settings = (
        precisions,
        dialect,
        request.max_drop,
        request.batch,
        request.dla_core,
        request.size,
        backend.identity(),
    )
    key = cache_key(settings, _inputs(source, graph, request))
    return cached(
        f"{source.stem[:60]}-{key}{backend.suffix}", read_plan if backend.compiles else OnnxModel.read, build_it
    )


def _inputs(source: Source, graph: OnnxGraph | None, request: BuildRequest) -> Iterator[bytes]:
    """The content of everything that a build reads."""
    if graph:
        yield graph.to_bytes()
    elif source.form is Form.ARCHITECTURE:
        yield source.name.encode()
    else:
        yield from (path.read_bytes() for path in source.files)
    if calib := optional_path(request.calib, "calib"):
        from edgedet.quantise.calibration_set import read_calibration_set

        images = read_calibration_set(calib, trained=source.form is not Form.ARCHITECTURE)
        yield from (path.read_bytes() for path in (*images.calibrate, *images.check))
        yield from (repr(sample.labels).encode() + sample.xyxy.tobytes() for sample in images.labels)
