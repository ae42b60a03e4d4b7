"""The main job on what the package ships: export, build, detect and benchmark."""

import itertools
import logging
from dataclasses import dataclass
from pathlib import Path

import cv2

from edgedet import catalog
from edgedet.arguments import OnProgress, PathLike, as_path, no_progress
from edgedet.bench.measure import benchmark
from edgedet.bench.report import Report
from edgedet.detections import Detections
from edgedet.engines.request import BuildRequest
from edgedet.export.api import export
from edgedet.files import reserved_folder, write_whole
from edgedet.runtime.detector import Detector

log = logging.getLogger(__name__)

MODEL, PAPERS_MODEL = "edgedet-n-voc", "dualnet-300-voc"
_SURE_SCORE = 0.5
_SHOW_VOC_CLASSES = ("astronaut", "cameraman", "cat")


@dataclass(frozen=True)
class DemoResult:
    pictures: dict[Path, Detections]
    report: Report


def run_demo(folder: PathLike, runs: int = 200, on_progress: OnProgress = no_progress) -> DemoResult:
    """Write an ONNX file and drawn photos into `folder`, replacing nothing, and time the shipped models."""
    folder, pictures = as_path(folder, "The folder"), {}
    with reserved_folder(folder):
        exported = export(MODEL, _unused(folder / f"{MODEL}.onnx"))
        log.info("1. Exported %s. Against its checkpoint, %s.", exported.path, exported.check)
        with Detector(MODEL, score=_SURE_SCORE, on_progress=on_progress) as detect:
            log.info("2. Opened the fastest checked engine for this machine.")
            for photo in (each for each in catalog.sample_photos() if each.stem in _SHOW_VOC_CLASSES):
                path = _unused(folder / photo.name)
                pictures[path] = detect(photo)
                write_whole(path, cv2.imencode(path.suffix, pictures[path].draw(photo))[1].tobytes())
    log.info("3. Drew what it scores %g or more. Timing it, and DualNet beside its paper's figure...", _SURE_SCORE)
    return DemoResult(pictures, benchmark([MODEL, PAPERS_MODEL], BuildRequest(on_progress=on_progress), runs=runs))


def _unused(path: Path) -> Path:
    """The path, or if that is taken, the first free one with a number added."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())
