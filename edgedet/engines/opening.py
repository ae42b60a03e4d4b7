"""The one way to open a model: any form of it becomes the fastest checked engine for the device, ready to run.

Modules that import `onnx` are imported only when they are needed, since a start from the cache needs none of them.
"""

import logging
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgedet import cache
from edgedet.arguments import PathLike, optional_path
from edgedet.backends.base import Backend, Engine, Runner
from edgedet.backends.registry import backend_for_plan, choose_backend, read_plan
from edgedet.devices.machine import Machine
from edgedet.devices.target import Target, open_target
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.sources import Form, Source, locate

if TYPE_CHECKING:
    from edgedet.graph.onnx_file import OnnxGraph

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenModel:
    runner: Runner
    backend: Backend
    engine: Any
    """None if the runner came ready from the cache, which happens only without a `target`."""
    path: PathLike | None
    """Opens the same engine without building anything; None if it is only in memory."""


def open_model(
    model: PathLike,
    request: BuildRequest,
    backend: str | None = None,
    target: Target | None = None,
    *,
    quiet: bool = False,
) -> OpenModel:
    """Open an engine as it is. Export and build any earlier form first, or take that engine from the cache.

    By default the result can run frames in this process. A caller that only times it passes a `target`, which may be
    another machine; the model may then also be a graph that was not imported.
    """
    source = locate(model)
    with nullcontext(target) if target else open_target(request.device) as device:
        if target or device.device != "cpu" or source.form is Form.PLAN:
            opened = _open(source, request, backend, device, for_frames=target is None)
        else:
            opened = _open_saved_runner(source, request, backend, device)
    if quiet:
        return opened
    if opened.runner.spec.trained is False:
        log.warning("%s is untrained: it is for measuring speed, and its boxes mean nothing.", source.name)
    log.info("Running %s: %s.", source.name, opened.runner)
    return opened


def _open_saved_runner(source: Source, request: BuildRequest, name: str | None, target: Target) -> OpenModel:
    """On a CPU, take the compiled model from the cache if the backend can, or else open it and save it there."""
    backend = choose_backend(target, name, in_process=True)
    if not backend.saves_runners:
        return _open(source, request, name, backend.target, for_frames=True)
    entry = _cache_name(source, request, backend, ".runner")
    if runner := cache.find(entry, backend.load_runner):
        return OpenModel(runner, backend, None, source.name)
    opened = _open(source, request, name, backend.target, for_frames=True)
    if opened.backend.name == backend.name and not _keeps_weights_apart(source):
        with suppress(EdgedetError):  # it only saves time
            cache.store({cache.path_of(entry): backend.save_runner(opened.runner)})
    return opened


def _keeps_weights_apart(source: Source) -> bool:
    """Whether an ONNX file may name other files, which a key made of its own bytes would miss."""
    return source.form is Form.ONNX and b"\n\x08location" in source.path.read_bytes()


def _open(source: Source, request: BuildRequest, name: str | None, target: Target, *, for_frames: bool) -> OpenModel:
    backend, engine, path = _engine(source, request, name, target, for_frames)
    return OpenModel(backend.open(engine), backend, engine, path)


def _engine(
    source: Source, request: BuildRequest, name: str | None, target: Target, for_frames: bool
) -> tuple[Backend, Any, PathLike | None]:
    if source.form is Form.PLAN:
        plan = _as_asked(read_plan(source.path), request)
        return backend_for_plan(target, name, plan, in_process=for_frames), plan, source.path
    from edgedet.export.api import as_checkpoint, as_onnx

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
    source: Source, graph: "OnnxGraph | None", request: BuildRequest, backend: Backend
) -> tuple[Engine, Path | None]:
    from edgedet.export.api import as_onnx
    from edgedet.graph.onnx_file import OnnxModel

    entry = _cache_name(source, request, backend, backend.suffix, graph)
    if found := cache.find(entry, read_plan) if backend.compiles else cache.find(entry, OnnxModel.read):
        return found, cache.path_of(entry)
    from edgedet.engines.building import build

    if backend.compiles:  # as a warning, so that a program with no logging set up does not seem to hang
        log.warning("Building an engine of %s with %s. This takes some minutes, once.", source.name, backend)
    engine = build(graph or as_onnx(source, request.size), request, backend, source.calibration).engine
    try:
        cache.store(engine.files(cache.path_of(entry)))
    except EdgedetError as error:
        log.warning("%s The engine will be built on every start; to avoid that, use `edgedet build-engine`.", error)
        return engine, None
    return engine, cache.path_of(entry)


def _cache_name(
    source: Source, request: BuildRequest, backend: Backend, suffix: str, graph: "OnnxGraph | None" = None
) -> str:
    precisions = request.precisions(backend, calibrated=source.calibration is not None)
    dialect = backend.dialect().name if "int8" in precisions and suffix == backend.suffix else None
    asked = (request.precision, request.max_drop, request.batch, request.dla_core, request.size)
    key = cache.cache_key((precisions, dialect, asked, backend.identity()), _inputs(source, graph, request))
    return f"{source.stem[:60]}-{key}{suffix}"


def _inputs(source: Source, graph: "OnnxGraph | None", request: BuildRequest) -> Iterator[bytes]:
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
