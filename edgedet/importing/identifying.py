"""Finds out where a foreign graph should end, and how its outputs are read there."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgedet.importing import nms_cut, proof, recognition
from edgedet.importing.foreign import Foreign
from edgedet.importing.layouts.layout import Outputs
from edgedet.importing.normalisation import Normalisation
from edgedet.importing.recognition import Choice
from edgedet.importing.statements import Statements
from edgedet.importing.wrapping import select
from edgedet.spec import ModelSpec

log = logging.getLogger(__name__)


class Identified(NamedTuple):
    foreign: Foreign
    """Without its NMS, if that could be taken off."""
    choice: Choice
    outputs: Outputs
    """What that graph gives for the frames."""


def as_stated(
    foreign: Foreign, stated: Statements, spec: ModelSpec, frames: Sequence[np.ndarray], rule: Normalisation
) -> Identified:
    """Trust the layout that the model states."""
    for cut in foreign.cuts() if foreign.has_nms and not stated.keeps_nms else []:
        outputs = cut.outputs(frames, rule)
        if choice := next(recognition.choices(outputs, spec.classes, stated.layouts), None):
            return Identified(cut, choice, outputs)
    outputs = foreign.outputs(frames, rule)
    return Identified(foreign, recognition.stated_choice(outputs, spec.classes, stated, foreign.source), outputs)


def as_proven(
    foreign: Foreign,
    layout: str | None,
    spec: ModelSpec,
    frames: Sequence[np.ndarray],
    rule: Normalisation,
    pictures: str,
) -> Identified:
    """Prove a layout on the frames. An NMS is cut off only where the rest gives the detections that the whole does."""
    moved = foreign.outputs([view for frame in frames for view in proof.views(frame)], rule)
    # A graph's own NMS makes its outputs final, whichever family the model is from.
    wanted = "final" if foreign.has_nms else layout
    choice = recognition.proven_choice(moved, spec.classes, spec, wanted, foreign.source, pictures)
    outputs = moved._replace(values=[each[:: proof.VIEWS] for each in moved.values])
    if not foreign.has_nms:
        return Identified(foreign, choice, outputs)
    finished = select(choice.reading, outputs.values, foreign.source)
    for cut in foreign.cuts():
        raw = cut.outputs(frames, rule)
        for other in recognition.choices(raw, spec.classes):
            own, candidates = other.applied_to(spec), select(other.reading, raw.values, foreign.source)
            own = own.replace(nms_iou=cut.nms_iou or own.nms_iou)
            if not proof.nonsense(candidates, own) and nms_cut.gives_the_same(finished, candidates, own):
                return Identified(cut, other._replace(proof=choice.proof), raw)
    log.warning("The NMS of %s could not be taken off, so TensorRT 8.2 and RTX cannot build it.", foreign.source)
    return Identified(foreign, choice, outputs)
