"""Builds a plan through TensorRT's Python API: 8.6, 10, 11 and RTX."""

from types import ModuleType
from typing import Any

from edgedet.devices.tensorrt import TensorRT
from edgedet.engines.lowering import Lowered
from edgedet.engines.request import BuildRequest, OnProgress
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.tensorrt_backend import tensorrt_logger


def build_plan(
    trt: ModuleType, tensorrt: TensorRT, lowered: Lowered, request: BuildRequest, workspace_mib: int, timings: bytes
) -> tuple[bytes, bytes | None]:
    """The plan, and the timing cache with what this build added."""
    builder = trt.Builder(tensorrt_logger(trt))
    explicit = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if tensorrt.needs_explicit_batch else 0
    network = builder.create_network(explicit)
    parser = trt.OnnxParser(network, tensorrt_logger(trt))
    if not parser.parse(lowered.graph.proto.SerializeToString()):
        raise EdgedetError(_parser_errors(parser, lowered.graph, tensorrt))
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace_mib << 20)
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    for flag in lowered.flags:
        config.set_flag(getattr(trt.BuilderFlag, flag.upper()))
    if lowered.pinned:
        config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    _constrain_layers(trt, network, lowered)
    if request.dla_core is not None:
        config.default_device_type, config.DLA_core = trt.DeviceType.DLA, request.dla_core
        config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    cache = _attach_timing_cache(config, timings) if tensorrt.has_timing_cache else None
    if tensorrt.reports_progress:
        config.progress_monitor = monitor = _monitor(trt, request.on_progress)  # noqa: F841  (it must outlive the build)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EdgedetError(f"{tensorrt} could not build {lowered.graph.source}; its messages are above.")
    return bytes(plan), None if cache is None else bytes(cache.serialize())


def _constrain_layers(trt: ModuleType, network: Any, lowered: Lowered) -> None:
    pinned = set(lowered.pinned)
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.name in pinned:
            layer.precision = trt.DataType.FLOAT
            layer.set_output_type(0, trt.DataType.FLOAT)
        for tensor in map(layer.get_output, range(layer.num_outputs)):
            if largest := lowered.dynamic_ranges.get(tensor.name):
                tensor.set_dynamic_range(-largest, largest)


def _attach_timing_cache(config: Any, timings: bytes) -> Any:
    """A cache that is damaged, or from another GPU, is only a slower build."""
    for content in (timings, b""):
        cache = config.create_timing_cache(content)
        if cache is not None and config.set_timing_cache(cache, ignore_mismatch=False):
            return cache
    return None


def _parser_errors(parser: Any, model: OnnxModel, tensorrt: TensorRT) -> str:
    lines, nodes = [f"{tensorrt} cannot read {model.source}:"], model.proto.graph.node
    for error in map(parser.get_error, range(parser.num_errors)):
        node = nodes[error.node()] if 0 <= error.node() < len(nodes) else None
        where = f"its {node.op_type} layer '{node.name}': " if node else ""
        lines.append(f"  {where}{error.desc().removeprefix('Assertion failed: ')}")
    return "\n".join(lines)


def _monitor(trt: ModuleType, on_progress: OnProgress) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[name-defined]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.phases: dict[str, list[int]] = {}

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self.phases[phase_name] = [0, max(num_steps, 1)]

        def phase_finish(self, phase_name: str) -> None:
            self.phases.pop(phase_name, None)

        def step_complete(self, phase_name: str, step: int) -> bool:
            self.phases.get(phase_name, [0])[0] = step + 1
            share = 0.0
            for done, steps in reversed(self.phases.values()):  # each phase is one step of the one around it
                share = min(1.0, (done + share) / steps)
            on_progress(share, phase_name)
            return True

    return Monitor()
