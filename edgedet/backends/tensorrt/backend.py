"""TensorRT as a backend, on this machine or on a board over SSH."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

from edgedet import files
from edgedet.backends.base import Backend, BuildJob, Dialect, EngineFacts, Runner
from edgedet.backends.tensorrt import int8
from edgedet.backends.tensorrt.api_builder import build_in_process
from edgedet.backends.tensorrt.api_runner import TensorRTRunner
from edgedet.backends.tensorrt.installation import RTX_ARCHITECTURES, find_installation
from edgedet.backends.tensorrt.lowering import Lowered, lower, require_portable
from edgedet.backends.tensorrt.plan import Plan, Sidecar, digest
from edgedet.backends.tensorrt.releases import RTX, TensorRT
from edgedet.backends.tensorrt.standalone.builder import PLAN
from edgedet.backends.tensorrt.standalone.building import Compiled, build_in_shell, with_float_fallback, workspace_mib
from edgedet.backends.tensorrt.standalone.layers import layer_facts
from edgedet.backends.tensorrt.trtexec_runner import TrtexecRunner, plan_name
from edgedet.devices.cuda import gpu_present
from edgedet.devices.machine import Machine
from edgedet.devices.profiles import fast_precisions
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError
from edgedet.graph.cost import count_cost
from edgedet.graph.onnx_file import OnnxGraph
from edgedet.spec import Precision

log = logging.getLogger(__name__)

_STATUS_LENGTH = 60


def warn_if_slow(precision: Precision, fast: tuple[Precision, ...], gpu: str) -> None:
    if precision not in ("fp32", *fast):
        log.warning("%s will not help: the %s has no fast path for it. Use --%s.", precision.upper(), gpu, fast[0])


def new_sidecar(lowered: Lowered, job: BuildJob, release: TensorRT, device: str, plan: bytes) -> Sidecar:
    return Sidecar(
        plan_sha256=digest(plan),
        device=device,
        runtime=release.runtime,  # type: ignore[arg-type]
        runtime_version=release.version,
        rebuild=job.command,
        dla_core=job.dla_core,
        spec=lowered.graph.spec,
        cost=count_cost(job.model.proto),
        input_dtype=lowered.input_dtype,  # type: ignore[arg-type]
        host_anchors=None if lowered.host_anchors is None else lowered.host_anchors.tolist(),
    )


class TensorRTBackend(Backend):
    name = "tensorrt"
    devices = ("gpu", "host")
    suffix = ".engine"
    compiles = True
    precisions = ("fp32", "fp16", "int8")

    def __init__(self, target: Target, runtime: str | None = None) -> None:
        self.installation = find_installation(target, runtime)
        self.can_run = target.device != "rtx" or (gpu_present() and target.machine.sm in RTX_ARCHITECTURES)
        super().__init__(target if self.can_run else replace(target, machine=Machine()))
        self.fast_precisions = fast_precisions(self.target.machine.sm)
        self.out_of_process = self.installation.why_no_api
        machine = self.target.machine
        if self.installation.release.has_dla:  # a board that is not identified is given the benefit of the doubt
            self.dla_cores = (
                machine.profile.dla_cores if machine.profile else 2 * (machine.is_jetson or not machine.gpu)
            )
        self._uploaded: set[str] = set()

    @classmethod
    def for_plan(cls, target: Target, plan: Any, *, in_process: bool) -> "TensorRTBackend":
        """The TensorRT of the kind that built this plan."""
        is_rtx = plan.sidecar.runtime == RTX and not target.shell.host
        backend = cls(target, RTX if is_rtx else None)
        if in_process and backend.out_of_process:
            raise EdgedetError(backend.out_of_process)
        return backend

    def __str__(self) -> str:
        trtexec = self.installation.trtexec
        return f"{self.installation.release} through {trtexec.path if trtexec else 'Python'}"

    def identity(self) -> object:
        machine = self.target.machine
        return machine.gpu or self.target.place, machine.l4t, self.installation.release

    def require_builds(self, model: OnnxGraph, precision: Precision, dla_core: int | None) -> None:
        release, gpu = self.installation.release, self.target.machine.gpu or self.target.device
        warn_if_slow(precision, self.fast_precisions, gpu)
        if dla_core is not None:
            if not release.has_dla:
                raise EdgedetError(f"{release} has no DLA support. Leave out --dla.")
            if not 0 <= dla_core < self.dla_cores:
                raise EdgedetError(f"The {gpu} has {self.dla_cores} DLA cores, counted from 0, so no core {dla_core}.")
            if precision == "fp32":
                raise EdgedetError("A DLA has no FP32. Add --fp16 or --int8.")
        require_portable(model, release)

    def dialect(self) -> Dialect:
        return int8.DIALECT

    def build(self, job: BuildJob) -> Plan:
        release = self.installation.release
        lowered = lower(job, release, fast_fp16="fp16" in self.fast_precisions)
        content = self._build_plan(lowered, job)
        sidecar = new_sidecar(lowered, job, release, self.target.device, content)
        plan = Plan(content, sidecar, f"the new engine of {job.model.source}")
        if self.installation.trtexec:
            self.target.shell.run(["mv", PLAN, plan_name(plan)])
            self._uploaded.add(plan_name(plan))
        return plan

    def _build_plan(self, lowered: Lowered, job: BuildJob) -> bytes:
        model, trtexec = lowered.graph, self.installation.trtexec
        settings = {**lowered.settings(job.dla_core), "workspace_mib": workspace_mib(self.target.machine.memory_mib)}
        cache = files.cache_folder() / f"{hashlib.sha256(repr(self.identity()).encode()).hexdigest()[:16]}.timing"
        timings = b""
        with suppress(OSError):
            timings = cache.read_bytes()

        def show(status: str) -> None:
            job.on_progress(None, status[:_STATUS_LENGTH])

        def build(graph: bytes) -> Compiled:
            if not trtexec:
                return build_in_process(self.installation, graph, settings, timings, model, job.on_progress)
            show(f"Building on {self.target.place}")
            return build_in_shell(trtexec, graph, settings, timings, model.source, show)

        graph = model.proto.SerializeToString()
        compiled = with_float_fallback(build, graph, int8.float_forms(model), log.warning)
        if compiled.timings:
            with suppress(EdgedetError):  # a read-only home is no reason to lose the engine
                files.write_whole(cache, compiled.timings)
        return compiled.plan

    def open(self, engine: Plan) -> TensorRTRunner | TrtexecRunner:
        target = self.target
        if not self.installation.trtexec:
            return TensorRTRunner(engine)
        engine.require_fit(self.installation.release, target.machine.gpu, target.machine.sm, target.place)
        if plan_name(engine) not in self._uploaded:
            target.shell.put(plan_name(engine), engine.content)
            self._uploaded.add(plan_name(engine))
        return TrtexecRunner(engine, target.machine, self.installation.trtexec)

    def mark_checked(self, engine: Plan, runner: Runner, result: str) -> Plan:
        assert isinstance(runner, TensorRTRunner | TrtexecRunner)
        facts = layer_facts(runner.inspect(), on_dla=engine.sidecar.dla_core is not None)
        sidecar = engine.sidecar.replace(gpu=runner.gpu, sm=runner.sm, checked_on_gpu=result, **facts)
        return replace(engine, sidecar=sidecar)

    def facts(self, engine: Plan) -> EngineFacts:
        each = engine.sidecar
        return EngineFacts(
            each.cost, each.checked_on_gpu, each.layer_precisions, each.dla_core, each.gpu_fallback_layers
        )
