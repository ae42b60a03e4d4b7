"""Takes a model as far along the road as a benchmark asks, and opens it."""

from dataclasses import dataclass
from pathlib import Path

from edgedet.devices.target import Target
from edgedet.engines.cache import cached_engine
from edgedet.engines.gpu import open_engine
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.graph.as_it_is import cost_of
from edgedet.graph.cost import Cost
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.backend import Backend
from edgedet.runtime.loading import onnx_backend, open_backend
from edgedet.sidecar import Engine, Sidecar
from edgedet.sources import Form, locate
from edgedet.spec import ModelSpec


@dataclass(frozen=True)
class Subject:
    model: str
    backend: Backend
    cost: Cost
    runs_from: str | Path | OnnxModel
    """What a user's program would open."""
    sidecar: Sidecar | None = None


def prepare(model: str, request: BuildRequest, backend: str | None, target: Target) -> Subject:
    source, on_gpu = locate(model), target.device != "cpu"
    if source.form is Form.PLAN:
        engine = Engine.read(source.path)
        _require_as_asked(model, engine.sidecar.spec, request)
        runner = open_engine(engine, target) if on_gpu and not backend else open_backend(model, request.device, backend)
        return Subject(model, runner, engine.sidecar.cost, model, engine.sidecar)
    exported = as_onnx(source, request.size, foreign=True)
    cost, device = cost_of(exported), "cuda" if on_gpu else "cpu"
    if (exported.spec.precision == "int8" or exported.spec.batch > 1) and not target.shell.host:  # a CPU engine
        _require_as_asked(model, exported.spec, request)
        return Subject(model, onnx_backend(exported, request.device or "cpu", backend), cost, model)
    if backend == "pytorch":
        _require_as_asked("PyTorch", exported.spec, request)
        return Subject(model, open_backend(model, device, backend), cost, model)
    if backend == "tensorrt" and not on_gpu:
        raise EdgedetError("The tensorrt backend needs a GPU. To use a board over SSH, give --host USER@BOARD.")
    if on_gpu and backend in (None, "tensorrt"):
        path = cached_engine(exported, request, target)
        engine = Engine.read(path)
        return Subject(model, open_engine(engine, target), cost, path, engine.sidecar)
    if on_gpu:
        _require_as_asked(f"On a GPU, {backend}", exported.spec, request)
    elif (request.precision, request.batch, request.dla_core) != ("fp32", 1, None):
        exported = OnnxModel.read(cached_engine(exported, request, target))
    return Subject(model, onnx_backend(exported, device, backend), cost, exported)


def _require_as_asked(what: str, spec: ModelSpec, request: BuildRequest) -> None:
    if request.precision not in ("fp32", spec.precision) or request.batch not in (1, spec.batch):
        raise EdgedetError(
            f"{what} runs in {spec.precision.upper()} with batch {spec.batch}. "
            "For anything else, build an engine from the exported file."
        )
