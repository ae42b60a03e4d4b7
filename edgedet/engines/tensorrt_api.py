"""Builds a plan through TensorRT's Python API."""

from types import ModuleType

from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxModel


def build_plan(trt: ModuleType, model: OnnxModel) -> bytes:
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.proto.SerializeToString()):
        raise EdgedetError(f"TensorRT cannot read {model.source}: {parser.get_error(0).desc()}")
    plan = builder.build_serialized_network(network, builder.create_builder_config())
    if plan is None:
        raise EdgedetError(f"TensorRT could not build {model.source}; its messages are above.")
    return bytes(plan)
