"""TensorRT's Python module for one release, computing real detections through ONNX Runtime on a stand-in card."""

import enum
import sys
import types

import numpy as np

from tests.doubles import plans
from tests.doubles.strict import load_api, strict_base

_ENUMS = (
    "BuilderFlag",
    "DataType",
    "DeviceType",
    "LayerInformationFormat",
    "MemoryPoolType",
    "NetworkDefinitionCreationFlag",
    "ProfilingVerbosity",
)
_DATA_TYPES = {np.uint8: "UINT8", np.float32: "FLOAT", np.int32: "INT32", np.int64: "INT64"}


def make_tensorrt(api_folder, release, card):
    api, trt = load_api(api_folder, release), types.ModuleType("tensorrt")
    trt.__version__ = plans.VERSIONS[release] + ".9"
    for name in _ENUMS:
        members = {
            key.split(".")[1]: value
            for key, value in api.items()
            if key.startswith(name + ".") and isinstance(value, int)
        }
        setattr(trt, name, enum.IntEnum(name, members))
    strict = strict_base(api)
    for made in (*_builder_classes(trt, strict, release, card), *_runtime_classes(trt, strict, release, card)):
        if made.__name__ in api:
            setattr(trt, made.__name__, made)
    if "IProgressMonitor" in api:
        trt.IProgressMonitor = type("IProgressMonitor", (), {})
    trt.IProfiler = type("IProfiler", (), {})
    return trt


def _builder_classes(trt, strict, release, card):
    class Logger(strict):
        ERROR = 1

        def __init__(self, severity):
            self.min_severity = severity

        def log(self, severity, message):
            print(f"[01/01/2026-00:00:00] [TRT] [E] {message}", file=sys.stderr)

    class ILogger(strict):
        ERROR = 1

    class ITensor(strict):
        def __init__(self, name):
            self.name, self._largest = name, None

        def set_dynamic_range(self, least, largest):
            self._largest = largest

    class ILayer(strict):
        def __init__(self, node):
            self.name, self._outputs, self._output_type = node.name, list(map(ITensor, node.output)), None
            self.num_outputs = len(self._outputs)

        def get_output(self, index):
            return self._outputs[index]

        def set_output_type(self, index, dtype):
            self._output_type = dtype

    class INetworkDefinition(strict):
        num_layers = property(lambda self: len(self._layers))

        def get_layer(self, index):
            return self._layers[index]

    class ParserError(strict):
        def node(self):
            return self._fault[0]

        def desc(self):
            return self._fault[1]

    class OnnxParser(strict):
        def __init__(self, network, logger):
            self._network, self.num_errors = network, 0

        def parse(self, graph):
            import onnx

            self._network._graph, self._network._layers = (
                graph,
                list(map(ILayer, onnx.load_model_from_string(graph).graph.node)),
            )
            self._fault = plans.parse_fault(graph, release, None)
            self.num_errors = int(bool(self._fault))
            return not self._fault

        def get_error(self, index):
            error = ParserError()
            error._fault = self._fault
            return error

    class ITimingCache(strict):
        def serialize(self):
            return self._content + b"timed;"

    class IBuilderConfig(strict):
        def __init__(self):
            self._flags, self._cache = set(), None

        def set_flag(self, flag):
            self._flags.add(flag.name.lower())

        def set_memory_pool_limit(self, pool, size):
            self._workspace = size

        max_workspace_size = property(fset=(lambda self, size: setattr(self, "_workspace", size)))

        def create_timing_cache(self, content):
            cache = ITimingCache()
            cache._content = content
            return cache

        def set_timing_cache(self, cache, ignore_mismatch):
            self._cache = cache._content.decode()
            return True

    class Builder(strict):
        def __init__(self, logger):
            assert isinstance(logger, (Logger, ILogger))
            self._logger = logger

        def create_network(self, flags=0):
            assert flags == int(release.startswith("8")), "8 needs an explicit batch; later, bit 0 means other things"
            return INetworkDefinition()

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            chosen = object.__getattribute__(config, "__dict__")
            if "progress_monitor" in chosen:
                config.progress_monitor.phase_start("Building engine", None, 2)
                assert config.progress_monitor.step_complete("Building engine", 0)
                config.progress_monitor.phase_finish("Building engine")
            if plans.parse_fault(network._graph, release, config._flags):
                return None
            fault = plans.build_fault(network._graph, release, card.sm, card.no_kernel_for)
            if fault:
                type(self._logger).log(self._logger, ILogger.ERROR, fault)
                return None
            on_dla = chosen.get("default_device_type") == trt.DeviceType.DLA
            assert not on_dla or "gpu_fallback" in config._flags
            obeyed = network._layers if "obey_precision_constraints" in config._flags else []
            settings = plans.describe_build(
                network._graph,
                config._flags & {"fp16", "int8"},
                pinned=[
                    layer.name
                    for layer in obeyed
                    if layer._output_type is not None and layer.precision == trt.DataType.FLOAT
                ],
                dla=config.DLA_core if on_dla else None,
                ranges=sum(tensor._largest is not None for layer in network._layers for tensor in layer._outputs),
                detailed=chosen.get("profiling_verbosity") == trt.ProfilingVerbosity.DETAILED,
                workspace_mib=config._workspace >> 20,
                timings=config._cache,
            )
            return plans.write_plan(network._graph, release, card.sm, **settings)

    return Logger, ILogger, OnnxParser, Builder


def _runtime_classes(trt, strict, release, card):
    class IExecutionContext(strict):
        def __init__(self, engine):
            self._engine, self._addresses = engine, {}

        def set_tensor_address(self, name, address):
            self._addresses[name] = address
            return True

        def execute_async_v2(self, bindings, stream):
            self._addresses = dict(zip(self._engine._names, bindings))
            card.enqueue(stream, self._compute)
            return True

        def execute_async_v3(self, stream):
            card.enqueue(stream, self._compute)
            return True

        def execute_v2(self, bindings):
            self._addresses = dict(zip(self._engine._names, bindings))
            self._compute()
            for name, ms in plans.LAYER_MS.items():
                self.profiler.report_layer_time(name, ms)
            return True

        def _compute(self):
            session = self._engine._session
            inputs = {
                each.name: np.frombuffer(card.live[self._addresses[each.name]], plans.DTYPES[each.type]).reshape(
                    each.shape
                )
                for each in session.get_inputs()
            }
            for output, values in zip(session.get_outputs(), session.run(None, inputs)):
                memory = card.live[self._addresses[output.name]]
                assert len(memory) == values.nbytes
                memory[:] = (values * np.float32(card.gain) if output.name == "scores" else values).tobytes()

    class EngineInspector(strict):
        def get_engine_information(self, layout):
            return plans.layer_information(self._settings)

    class ICudaEngine(strict):
        def __init__(self, settings, session):
            self._settings, self._session = settings, session
            self._tensors = {tensor.name: tensor for tensor in (*session.get_inputs(), *session.get_outputs())}
            self._names = sorted(self._tensors)  # TensorRT promises no order

        num_io_tensors = num_bindings = property(lambda self: len(self._names))

        def get_binding_name(self, index):
            return self._names[index]

        get_tensor_name = get_binding_name

        def get_binding_shape(self, key):
            return tuple(self._tensor(key).shape)

        get_tensor_shape = get_binding_shape

        def get_binding_dtype(self, key):
            return trt.DataType[_DATA_TYPES[plans.DTYPES[self._tensor(key).type]]]

        get_tensor_dtype = get_binding_dtype

        def _tensor(self, key):
            return self._tensors[self._names[key] if isinstance(key, int) else key]

        def create_execution_context(self):
            card.require_context()
            return IExecutionContext(self)

        def create_engine_inspector(self):
            inspector = EngineInspector()
            inspector._settings = self._settings
            return inspector

    class Runtime(strict):
        def __init__(self, logger):
            self.DLA_core = None

        def deserialize_cuda_engine(self, plan):
            card.require_context()
            opened = plans.open_plan(plan, release, card.sm)
            return ICudaEngine(*opened) if opened and opened[0]["dla"] == self.DLA_core else None

    return (Runtime,)
