"""Sets up a build through TensorRT's Python API, on Python 3.6 or later.

Run in a folder with model.onnx and settings.json, it builds model.plan with TensorRT 8.2, whose trtexec cannot keep
chosen layers in FP32.
"""

import json
import sys
from pathlib import Path
from typing import Any, Dict, List, Optional

GRAPH, SETTINGS, TIMINGS, PLAN = "model.onnx", "settings.json", "timing.cache", "model.plan"


def configure(
    trt: Any,
    network: Any,
    config: Any,
    *,
    flags: List[str],
    pinned: List[str],
    dynamic_ranges: Dict[str, float],
    dla_core: Optional[int],
    workspace_mib: int,
) -> None:
    if hasattr(config, "set_memory_pool_limit"):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace_mib << 20)
    else:
        config.max_workspace_size = workspace_mib << 20
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    for flag in flags:
        config.set_flag(getattr(trt.BuilderFlag, flag.upper()))
    if pinned:
        config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    in_fp32 = set(pinned)
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.name in in_fp32:
            layer.precision = trt.DataType.FLOAT
            layer.set_output_type(0, trt.DataType.FLOAT)
        for tensor in map(layer.get_output, range(layer.num_outputs)):
            largest = dynamic_ranges.get(tensor.name)
            if largest:
                tensor.set_dynamic_range(-largest, largest)
    if dla_core is not None:
        config.default_device_type, config.DLA_core = trt.DeviceType.DLA, dla_core
        config.set_flag(trt.BuilderFlag.GPU_FALLBACK)


def attach_timing_cache(config: Any, timings: bytes) -> Any:
    """A cache that is damaged, or from another GPU, is only a slower build."""
    for content in (timings, b""):
        cache = config.create_timing_cache(content)
        if cache is not None and config.set_timing_cache(cache, ignore_mismatch=False):
            return cache
    return None


def main() -> None:
    import tensorrt as trt

    logger, settings = trt.Logger(trt.Logger.ERROR), json.loads(Path(SETTINGS).read_text())
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(Path(GRAPH).read_bytes()):
        sys.exit("\n".join(parser.get_error(place).desc() for place in range(parser.num_errors)))
    config = builder.create_builder_config()
    configure(trt, network, config, **settings)
    cache = attach_timing_cache(config, Path(TIMINGS).read_bytes() if Path(TIMINGS).exists() else b"")
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        sys.exit("TensorRT gave no plan.")
    Path(PLAN).write_bytes(bytes(plan))
    if cache is not None:
        Path(TIMINGS).write_bytes(bytes(cache.serialize()))


if __name__ == "__main__":
    main()
