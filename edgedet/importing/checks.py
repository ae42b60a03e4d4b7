"""Checks an imported model against the graph that it came from."""

from collections.abc import Sequence

import numpy as np
import onnx

from edgedet.backends.base import Candidates
from edgedet.backends.registry import reference_runner
from edgedet.errors import CheckFailedError, EdgedetError
from edgedet.graph.batch import rebatched
from edgedet.graph.onnx_file import OnnxModel
from edgedet.importing.proof import nonsense
from edgedet.inference.comparison import EXACT, Agreement, Tolerance, compare_detections


def run_whole(model: OnnxModel, frames: Sequence[np.ndarray]) -> list[Candidates]:
    """Each frame's candidates, from the graph exactly as it will be written."""
    onnx.checker.check_model(model.proto, full_check=True)
    return list(map(reference_runner(model).run, frames))


def require_same(
    model: OnnxModel, found: Sequence[Candidates], expected: Sequence[Candidates], tolerance: Tolerance, advice: str
) -> Agreement:
    """Raises CheckFailedError unless the model has `found` the `expected` detections, and there is at least one."""
    spec = model.spec
    if fault := nonsense(expected, spec):
        raise CheckFailedError(
            f"Read as {spec.architecture}, {model.source} makes no sense: {fault}", "Check --classes."
        )
    agreement = compare_detections(zip(expected, found, strict=True), spec, tolerance)
    if not agreement.detections:
        raise CheckFailedError(
            f"{model.source} finds nothing in {agreement.images} images, so there is nothing to check",
            "Give --images with a few pictures of what it detects.",
        )
    return agreement.require(tolerance, f"Once imported, {model.source} differs", advice)


def takes_batches(model: OnnxModel, frames: Sequence[np.ndarray], found: Sequence[Candidates]) -> bool:
    """Whether the graph, rewritten for a batch of three, gives each frame what was `found` in it alone."""
    three = [*frames, 255 - frames[0], frames[0] // 2][:3]  # copies would hide a mix-up between images
    try:
        batched = model.with_proto(rebatched(model.proto, len(three)), batch=len(three))
        together = reference_runner(batched).run_batch(np.concatenate(three))
    except (ValueError, EdgedetError):  # rewriting infers every shape, so a graph that gets past it runs
        return False
    return compare_detections(zip(found, together, strict=False), model.spec, EXACT).is_within(EXACT)
