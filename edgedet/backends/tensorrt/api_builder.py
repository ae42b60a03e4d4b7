"""Builds a plan through TensorRT's Python API: 8.6, 10, 11 and RTX."""

from types import ModuleType
from typing import Any

from edgedet.arguments import OnProgress
from edgedet.backends.tensorrt.api_runner import recent_errors, tensorrt_logger
from edgedet.backends.tensorrt.installation import Installation
from edgedet.backends.tensorrt.releases import TensorRT
from edgedet.backends.tensorrt.standalone.builder import attach_timing_cache, configure
from edgedet.backends.tensorrt.standalone.building import Compiled
from edgedet.backends.tensorrt.standalone.trtexec import TensorRTError
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxGraph


def build_in_process(
    installation: Installation,
    graph: bytes,
    settings: dict[str, Any],
    timings: bytes,
    model: OnnxGraph,
    on_progress: OnProgress,
) -> Compiled:
    """`model` is the graph before it was written as bytes. Errors name its layers."""
    trt, tensorrt = installation.api, installation.release
    assert trt
    on_progress(None, f"Building with {tensorrt}")
    builder = trt.Builder(tensorrt_logger(trt))
    explicit = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if tensorrt.needs_explicit_batch else 0
    network = builder.create_network(explicit)
    parser = trt.OnnxParser(network, tensorrt_logger(trt))
    if not parser.parse(graph):
        raise EdgedetError(_parser_errors(parser, model, tensorrt))
    config = builder.create_builder_config()
    configure(trt, network, config, **settings)
    cache = attach_timing_cache(config, timings) if tensorrt.has_timing_cache else None
    if tensorrt.reports_progress:
        config.progress_monitor = monitor = _monitor(trt, on_progress)  # noqa: F841  (it must outlive the build)
    recent_errors.clear()
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        message = f"{tensorrt} could not build {model.source}; its messages are above."
        raise TensorRTError(message, "\n".join(recent_errors))
    return Compiled(bytes(plan), None if cache is None else bytes(cache.serialize()))


def _parser_errors(parser: Any, model: OnnxGraph, tensorrt: TensorRT) -> str:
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
