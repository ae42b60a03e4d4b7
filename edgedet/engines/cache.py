"""Takes a model as far along the road as a command needs. Engines are kept under a key of all that went into them."""

import hashlib
import logging
from importlib.metadata import version
from pathlib import Path

from edgedet import files
from edgedet.devices.target import Target, open_target
from edgedet.engines.build import build_from_onnx, engine_ending
from edgedet.engines.calibration_set import read_calibration_set
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.graph.onnx_file import OnnxModel
from edgedet.runtime.backend import Backend
from edgedet.runtime.loading import open_backend
from edgedet.sources import Form, locate

log = logging.getLogger(__name__)


def cached_engine(model: OnnxModel, request: BuildRequest, target: Target) -> Path:
    key = hashlib.sha256(model.to_bytes())
    where = (target.machine.gpu or target.place, target.machine.l4t, target.tensorrt)
    key.update(
        repr(
            (
                version("edgedet"),
                request.precision,
                request.max_drop,
                request.batch,
                request.dla_core,
                bool(request.calib),
                where,
            )
        ).encode()
    )
    images = read_calibration_set(request.calib, trained=not model.spec.is_untrained)
    for image in (*images.calibrate, *images.check):
        key.update(image.read_bytes())
    path = files.cache_folder() / f"{model.spec.architecture}-{key.hexdigest()[:16]}{engine_ending(request, target)}"
    if not path.exists():
        log.info("Building %s", path)
        build_from_onnx(model, request, target, path, race=False)
    return path


def backend_for(model: str | Path, device: str | None, backend: str | None) -> Backend:
    """As `open_backend`, except that naming a GPU or TensorRT builds the engine first."""
    source = locate(model)
    if source.form is Form.PLAN or not (backend == "tensorrt" or (backend is None and device not in (None, "cpu"))):
        return open_backend(model, device, backend)
    with open_target(device or "cuda") as target:
        if target.device == "cpu":
            raise EdgedetError("The tensorrt backend needs a GPU.")
        return open_backend(cached_engine(as_onnx(source), BuildRequest(device=device), target))
