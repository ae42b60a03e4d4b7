"""Engines built on the way to a benchmark, kept under a key made of all that went into them."""

import hashlib
import logging
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from edgedet.engines.build import BuildRequest, build_from_onnx, engine_ending
from edgedet.engines.calibration_set import read_calibration_set
from edgedet.graph.onnx_file import OnnxModel

log = logging.getLogger(__name__)


def cached_engine(model: OnnxModel, request: BuildRequest) -> Path:
    key = hashlib.sha256(model.to_bytes())
    key.update(repr((version("edgedet"), request.precision, request.device)).encode())
    images = read_calibration_set(request.calib, trained=model.spec.trained)
    for image in (*images.calibrate, *images.check):
        key.update(image.read_bytes())
    path = user_cache_path("edgedet") / f"{model.spec.architecture}-{key.hexdigest()[:16]}{engine_ending(request)}"
    if not path.exists():
        log.info("Building %s", path)
        build_from_onnx(model, request, path)
    return path
