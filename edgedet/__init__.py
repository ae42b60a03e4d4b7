"""Small object detectors, from labelled images to a checked, measured engine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgedet.detections import Detections
    from edgedet.errors import EdgedetError
    from edgedet.model import Model
    from edgedet.runtime.detector import Detector

__all__ = ["Detections", "Detector", "EdgedetError", "Model"]
__version__ = "0.2.0"

_MODULES = {"Detections": "detections", "Detector": "runtime.detector", "EdgedetError": "errors", "Model": "model"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `edgedet --help` does not wait for numpy and OpenCV.
    if name not in _MODULES:
        raise AttributeError(f"module 'edgedet' has no attribute {name!r}")
    return getattr(import_module(f"edgedet.{_MODULES[name]}"), name)
