"""The main job on what the package ships: export, build, detect and benchmark."""

import logging
from dataclasses import dataclass
from pathlib import Path

from edgedet import catalog
from edgedet.bench.measure import benchmark
from edgedet.bench.report import Report
from edgedet.data.images import read_image
from edgedet.detections import Detections
from edgedet.devices.machine import Machine
from edgedet.devices.profiles import fast_precisions
from edgedet.devices.target import Target, open_target
from edgedet.engines.build import build_from_onnx, engine_ending
from edgedet.engines.request import BuildRequest
from edgedet.export.api import export
from edgedet.graph.onnx_file import OnnxModel
from edgedet.outputs.drawing import save_drawn
from edgedet.runtime.detector import Detector

log = logging.getLogger(__name__)

MODEL, PAPERS_MODEL = "edgedet-n-voc", "dualnet-300-voc"
_SURE_SCORE = 0.5
_SHOW_VOC_CLASSES = ("astronaut", "cameraman", "cat")


@dataclass(frozen=True)
class DemoResult:
    pictures: dict[Path, Detections]
    report: Report


def run_demo(folder: Path, runs: int = 200) -> DemoResult:
    exported = export(MODEL, folder / f"{MODEL}.onnx")
    log.info("1. Exported %s. Against its checkpoint, %s.", exported.path, exported.check)
    photos = catalog.sample_photos()
    with open_target(None) as best:
        # Pictures are drawn in this process, which an engine that only trtexec can run is no use for.
        target = best if best.api else Target("cpu", best.shell, Machine())
        precision = fast_precisions(target.machine.sm)[0] if target.api else "int8"
        request = BuildRequest(precision, calib=photos[0].parent)
        path = folder / f"{MODEL}{engine_ending(request, target)}"
        engine = build_from_onnx(OnnxModel.read(exported.path), request, target, path, race=False)
    log.info("2. Built %s for --device %s. Against FP32, %s.", engine.path, engine.device, engine.check)
    if precision == "int8":
        log.info(
            "   It is calibrated on the sample photos alone; for real use, give build-engine your own with --calib."
        )
    pictures = {}
    with Detector(engine.path, score=_SURE_SCORE) as detect:
        for photo in (each for each in photos if each.stem in _SHOW_VOC_CLASSES):
            bgr, path = read_image(photo), folder / photo.name
            pictures[path] = detect(bgr)
            save_drawn(bgr, pictures[path], path)
    log.info("3. Drew what it scores %g or more. Timing both, and DualNet beside its paper's figure...", _SURE_SCORE)
    timed: list[str | Path] = [exported.path, engine.path, PAPERS_MODEL]
    return DemoResult(pictures, benchmark(timed, BuildRequest(device=engine.device), runs=runs))
