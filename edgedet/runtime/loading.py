"""Picks the backend for a model."""

from pathlib import Path

from edgedet import catalog
from edgedet.checkpoint import Checkpoint
from edgedet.devices.local import runnable_device
from edgedet.errors import EdgedetError, require_extra
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.shipped import load_shipped
from edgedet.runtime.backend import Backend
from edgedet.runtime.onnx_backend import OnnxBackend
from edgedet.sidecar import read_engine
from edgedet.sources import Form, Source, locate


def open_backend(model: str | Path, device: str | None) -> Backend:
    source = locate(model)
    if source.form is Form.PLAN:
        read_engine(source.path)
        raise EdgedetError(f"{model} is a TensorRT engine, which edgedet cannot run here. Use its ONNX file.")
    runnable_device(device)
    if source.form is Form.SHIPPED:
        return OnnxBackend(load_shipped(source.path))
    if source.form is Form.ONNX:
        return OnnxBackend(OnnxModel.read(source.path))
    return _torch_backend(source)


def _torch_backend(source: Source) -> Backend:
    checkpoint = Checkpoint.read(source.path) if source.form is Form.CHECKPOINT else None
    require_extra("train", f"Running the {source.form.value} {source.path}")
    from edgedet.nets.weights import from_checkpoint, untrained_network
    from edgedet.runtime.torch_backend import TorchBackend

    return TorchBackend(
        from_checkpoint(checkpoint) if checkpoint else untrained_network(catalog.default_spec(str(source.path)))
    )
