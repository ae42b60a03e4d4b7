"""A TensorRT engine for a target: lowered, built, and then run against the ONNX file wherever there is a GPU."""

import hashlib
import logging
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from edgedet import catalog, files
from edgedet.data.images import read_image
from edgedet.devices.profiles import fast_precisions
from edgedet.devices.target import Target
from edgedet.engines import board_python, tensorrt_api, trtexec
from edgedet.engines.calibration_set import CalibrationSet
from edgedet.engines.lowering import Lowered, lower
from edgedet.engines.request import BuildRequest
from edgedet.engines.standalone.builder import PLAN
from edgedet.errors import EdgedetError
from edgedet.graph.cost import count_cost
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.agreement import INTEGER, ON_A_GPU, Agreement, compare_detections, compare_scores
from edgedet.runtime.engine_outputs import layer_facts
from edgedet.runtime.frame import read_frames
from edgedet.runtime.network_alone import compare_outputs, feed
from edgedet.runtime.onnx_backend import OnnxBackend
from edgedet.runtime.tensorrt_backend import TensorRTBackend
from edgedet.runtime.timing import time_frames
from edgedet.runtime.trtexec_backend import TrtexecBackend, plan_name
from edgedet.sidecar import Engine, Sidecar, digest

log = logging.getLogger(__name__)

_MOST_WORKSPACE_MIB = 4096
_MEMORY_IF_UNKNOWN_MIB = 4096
_MOST_CHECKS = 100
_MOST_TRTEXEC_CHECKS = 8  # each starts a process and loads the engine
_TIMED_RUNS = 50


def build_for_gpu(
    model: OnnxModel, request: BuildRequest, images: CalibrationSet, target: Target
) -> tuple[Engine, Agreement | None]:
    """The engine, and how its graph compared with FP32 before the build."""
    assert target.tensorrt
    fast = fast_precisions(target.machine.sm)
    if request.precision not in ("fp32", *fast):
        log.warning(
            "%s will not help: the %s has no fast path for it. Use --%s.",
            request.precision.upper(),
            target.machine.gpu or target.device,
            fast[0],
        )
    _require_dla(request, target)
    lowered = lower(model, request, images, target.tensorrt, fast_fp16="fp16" in fast)
    plan = _build_plan(lowered, request, target)
    sidecar = Sidecar(
        plan_sha256=digest(plan),
        device=target.device,
        runtime=target.tensorrt.runtime,  # type: ignore[arg-type]
        runtime_version=target.tensorrt.version,
        rebuild=request.command(model.source),
        dla_core=request.dla_core,
        spec=lowered.graph.spec,
        cost=count_cost(model.proto),
        input_dtype=lowered.input_dtype,  # type: ignore[arg-type]
        host_anchors=None if lowered.host_anchors is None else lowered.host_anchors.tolist(),
    )
    engine = Engine(plan, sidecar, f"the new engine of {model.source}")
    if target.trtexec:
        target.shell.run(["mv", PLAN, plan_name(engine)])
    if target.can_run:
        engine = _verified(engine, model, images, target, request)
    request.on_progress(1, "")
    return engine, lowered.check


def open_engine(engine: Engine, target: Target, *, uploaded: bool = False) -> TensorRTBackend | TrtexecBackend:
    return TrtexecBackend(engine, target, uploaded=uploaded) if target.trtexec else TensorRTBackend(engine)


def network_ms(engine: Engine, target: Target) -> float:
    """For an engine that was just built."""
    photo = read_image(catalog.sample_photos()[0])
    with closing(open_engine(engine, target, uploaded=True)) as backend:
        if isinstance(backend, TrtexecBackend):
            return float(np.median(backend.time(feed(backend.spec, photo), _TIMED_RUNS).stages_ms.sum(axis=1)))
        return float(np.median(time_frames([backend], [photo], _TIMED_RUNS)[0].gpu_ms))


def _require_dla(request: BuildRequest, target: Target) -> None:
    if request.dla_core is None:
        return
    assert target.tensorrt
    profile = target.machine.profile
    cores = profile.dla_cores if profile else 2 if target.machine.is_jetson or not target.machine.gpu else 0
    if not target.tensorrt.has_dla:
        raise EdgedetError(f"{target.tensorrt} has no DLA support. Leave out --dla.")
    if not 0 <= request.dla_core < cores:
        raise EdgedetError(
            f"The {target.machine.gpu} has {cores} DLA cores, counted from 0, so no core {request.dla_core}."
        )
    if request.precision == "fp32":
        raise EdgedetError("A DLA has no FP32. Add --fp16 or --int8.")


def _build_plan(lowered: Lowered, request: BuildRequest, target: Target) -> bytes:
    assert target.tensorrt
    # A Jetson's GPU shares its memory with everything else on the board.
    workspace_mib = min(_MOST_WORKSPACE_MIB, (target.machine.memory_mib or _MEMORY_IF_UNKNOWN_MIB) // 4)
    key = hashlib.sha256(
        repr((target.machine.gpu or target.place, target.machine.l4t, target.tensorrt)).encode()
    ).hexdigest()[:16]
    cache = files.cache_folder() / f"{key}.timing"
    timings = cache.read_bytes() if cache.is_file() else b""
    if target.api:
        request.on_progress(None, f"Building with {target.tensorrt}")
        plan, learnt = tensorrt_api.build_plan(target.api, target.tensorrt, lowered, request, workspace_mib, timings)
    elif lowered.pinned and not target.tensorrt.pins_layers:
        plan, learnt = board_python.build_plan(target, lowered, request, workspace_mib, timings)
    else:
        plan, learnt = trtexec.build_plan(target, lowered, request, workspace_mib, timings)
    if learnt:
        with suppress(EdgedetError):  # a read-only home is no reason to lose the engine
            files.write_whole(cache, learnt)
    return plan


def _verified(
    engine: Engine, model: OnnxModel, images: CalibrationSet, target: Target, request: BuildRequest
) -> Engine:
    request.on_progress(None, "Comparing the engine with the ONNX file")
    tolerance = INTEGER if request.precision == "int8" else ON_A_GPU
    photos = images.check[: _MOST_TRTEXEC_CHECKS if target.trtexec else _MOST_CHECKS]
    with closing(open_engine(engine, target, uploaded=True)) as backend:
        expected, spec = OnnxBackend(model), model.spec
        pairs = ((expected.run(frame), backend.run(frame)) for frame in read_frames(photos, spec))
        if spec.foreign_inputs:
            check = compare_outputs(expected, backend, photos)
        else:
            check = compare_detections(pairs, spec, tolerance) if spec.trained else compare_scores(pairs)
        advice = "Try a higher precision, and report this with the output of `edgedet doctor`."
        check.require(tolerance, f"On the {backend.gpu}, the engine differs from {model.source}", advice)
        facts = layer_facts(backend.inspect(), on_dla=request.dla_core is not None)
        sidecar = engine.sidecar.replace(gpu=backend.gpu, sm=backend.sm, checked_on_gpu=str(check), **facts)
    return replace(engine, sidecar=sidecar)
