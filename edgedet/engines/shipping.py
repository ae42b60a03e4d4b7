"""Writes the files that let shipped weights run in the base install: with no PyTorch and no calibration images."""

import hashlib
import logging
from pathlib import Path

from edgedet.arguments import PathLike
from edgedet.backends.registry import int8_dialects
from edgedet.checkpoint import Checkpoint
from edgedet.export.recording import recording_of, recording_path
from edgedet.files import write_together, write_whole
from edgedet.graph.shipped import load_shipped, skeleton_path
from edgedet.quantise.calibration import calibration_file
from edgedet.quantise.calibration_set import read_calibration_set
from edgedet.quantise.int8 import quantise

log = logging.getLogger(__name__)


def ship(checkpoint: PathLike, destination: PathLike, calib: PathLike) -> None:
    """Store a checkpoint in FP16, with its skeleton, its detections on the sample photos and its INT8 calibration."""
    from edgedet.export.trace import trace_skeleton
    from edgedet.nets.weights import from_checkpoint

    weights = Path(destination)
    if Path(checkpoint) != weights:
        Checkpoint.read(Path(checkpoint)).write(weights, half=True)
    network = from_checkpoint(Checkpoint.read(weights))
    skeleton = trace_skeleton(network).SerializeToString()
    write_together({skeleton_path(weights): skeleton, recording_path(weights): recording_of(network)})
    model, images = load_shipped(weights), read_calibration_set(Path(calib), trained=True)
    calibrations = {}
    for dialect in int8_dialects():
        calibrations[dialect.name] = quantise(model, images, dialect)
        log.info("%s: %s.", dialect.name, calibrations[dialect.name][1])
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    write_whole(weights.with_suffix(".calibration"), calibration_file(calibrations, digest))
