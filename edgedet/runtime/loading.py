"""Picks the backend for a model. Asking for a GPU gives a GPU or an error."""

import logging
import platform
from importlib.util import find_spec
from pathlib import Path

from edgedet import catalog
from edgedet.checkpoint import Checkpoint
from edgedet.devices.cuda import gpu_present
from edgedet.devices.target import open_target
from edgedet.errors import EdgedetError, require_extra
from edgedet.graph.onnx_file import OnnxModel
from edgedet.graph.shipped import load_shipped
from edgedet.runtime import onnx_gpu_backend
from edgedet.runtime.backend import Backend
from edgedet.runtime.onnx_backend import OnnxBackend
from edgedet.runtime.openvino_backend import OpenVinoBackend, int8_is_exact
from edgedet.runtime.tensorrt_backend import TensorRTBackend
from edgedet.sidecar import Engine
from edgedet.sources import Form, Source, locate

log = logging.getLogger(__name__)

_PROVIDERS = {"onnxruntime": onnx_gpu_backend.CUDA, "onnxruntime-tensorrt": onnx_gpu_backend.TENSORRT}
_BACKENDS = {
    Form.PLAN: ("tensorrt",),
    Form.ONNX: ("openvino", *_PROVIDERS),
    Form.SHIPPED: ("openvino", *_PROVIDERS, "pytorch"),
    Form.CHECKPOINT: ("pytorch",),
    Form.ARCHITECTURE: ("pytorch",),
}


def open_backend(model: str | Path, device: str | None = None, backend: str | None = None) -> Backend:
    opened = _open(model, device, backend)
    if opened.spec.is_untrained:
        log.warning("%s is untrained: it is for measuring speed, and its boxes mean nothing.", model)
    return opened


def _open(model: str | Path, device: str | None, backend: str | None) -> Backend:
    source = locate(model)
    if backend not in (None, *_BACKENDS[source.form]):
        raise EdgedetError(
            f"The {source.form.value} {model} runs on {' or '.join(_BACKENDS[source.form])}, not on '{backend}'."
        )
    if source.form is Form.PLAN:
        engine = Engine.read(source.path)
        if wants_gpu(device) is False:
            raise EdgedetError(f"{model} is a TensorRT engine, which needs a GPU. On a CPU, use its ONNX file.")
        return TensorRTBackend(engine)
    if (backend or _BACKENDS[source.form][0]) == "pytorch":
        return _torch_backend(source, wants_gpu(device))
    read = load_shipped if source.form is Form.SHIPPED else OnnxModel.read
    return onnx_backend(read(source.path), device, backend)


def onnx_backend(model: OnnxModel, device: str | None, backend: str | None) -> Backend:
    if backend not in (None, *_BACKENDS[Form.ONNX]):
        raise EdgedetError(f"There is no backend '{backend}'. Choose tensorrt, {', '.join(_BACKENDS[Form.SHIPPED])}.")
    if backend == "openvino":
        if wants_gpu(device):
            raise EdgedetError("edgedet runs OpenVINO on the CPU only. Use --device cpu.")
        return OpenVinoBackend(model)
    on_gpu, needs_gpu = wants_gpu(device), backend == "onnxruntime-tensorrt"
    is_cpu_engine = model.spec.precision == "int8"
    if on_gpu is None:
        on_gpu = needs_gpu or (not is_cpu_engine and onnx_gpu_backend.has_cuda_provider() and gpu_present())
    if on_gpu and is_cpu_engine:
        raise EdgedetError(
            f"{model.source} is an INT8 engine for the CPU. For a GPU, build one from the exported file."
        )
    if needs_gpu and not on_gpu:
        raise EdgedetError(f"The {backend} backend needs a GPU.")
    if on_gpu:
        return onnx_gpu_backend.OnnxGpuBackend(model, _PROVIDERS[backend or "onnxruntime"])
    return OnnxBackend(model) if backend else cpu_backend(model)


def cpu_backend(model: OnnxModel) -> Backend:
    """The fastest that gives right answers on this processor."""
    has_openvino = platform.machine().lower() in ("x86_64", "amd64") and find_spec("openvino")
    if has_openvino and (model.spec.precision != "int8" or int8_is_exact()):
        return OpenVinoBackend(model)
    return OnnxBackend(model)


def wants_gpu(device: str | None) -> bool | None:
    """None if no device is named. A device that is named must be here."""
    if device not in (None, "cpu"):
        with open_target("cuda" if device == "rtx" else device, needs_tensorrt=False):
            return True
    return None if device is None else False


def _torch_backend(source: Source, on_gpu: bool | None) -> Backend:
    checkpoint = None if source.form is Form.ARCHITECTURE else Checkpoint.read(source.path)
    require_extra("train", f"Running the {source.form.value} {source.path} in PyTorch")
    from edgedet.nets.weights import from_checkpoint, untrained_network
    from edgedet.runtime.torch_backend import TorchBackend, torch_device

    network = from_checkpoint(checkpoint) if checkpoint else untrained_network(catalog.default_spec(str(source.path)))
    return TorchBackend(network.to(torch_device(on_gpu)))
