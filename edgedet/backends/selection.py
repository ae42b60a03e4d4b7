"""Picks and decodes the best boxes on the host. That is faster than the graph's own TopK, and has no fixed limit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from edgedet.backends.base import Candidates
from edgedet.spec import LARGEST_LOG_GROWTH, ModelSpec

if TYPE_CHECKING:
    import onnx

    from edgedet.graph.onnx_file import OnnxModel

Select = Callable[[Sequence[np.ndarray], float], Candidates]
"""Takes one image's outputs and a least score."""

CROWD_SCORE = 0.1
"""Candidates from this score up are never cut off in silence."""
_WEAK_PER_STRONG = 3
_MOST_CANDIDATES = 30_000


def split_off_selection(model: "OnnxModel") -> "tuple[onnx.ModelProto, Select]":
    """The graph up to every box's scores, and the function that does the rest."""
    from edgedet.graph import structure

    decoding, graph = model.decoding, model.proto.graph
    if decoding.anchors:
        anchors = structure.constant(graph, decoding.anchors)
        select = partial(select_anchored, anchors=anchors, spec=model.spec)
        return structure.with_outputs(model.proto, [decoding.classes, decoding.boxes]), select
    makers = {name: node for node in graph.node for name in node.output}
    names = [decoding.boxes, str(decoding.best_scores), decoding.classes]
    transposed = [makers[name].op_type == "Transpose" for name in names]  # NumPy does that for free
    ends = [makers[name].input[0] if skip else name for name, skip in zip(names, transposed, strict=True)]
    select = partial(_select_decoded, transposed=transposed, count=model.spec.candidates)
    return structure.with_outputs(model.proto, ends), select


def decode(offsets: np.ndarray, anchors: np.ndarray, spec: ModelSpec) -> np.ndarray:
    centre_step, size_step = spec.offset_steps
    sides = anchors[..., 2:]
    centres = anchors[..., :2] + offsets[..., :2] * centre_step * sides
    halves = np.exp(np.minimum(offsets[..., 2:] * size_step, LARGEST_LOG_GROWTH)) * sides / 2
    return np.concatenate([centres - halves, centres + halves], -1)


def select_anchored(
    outputs: Sequence[np.ndarray], min_score: float, anchors: np.ndarray, spec: ModelSpec
) -> Candidates:
    """Pick the best pairs of anchor and class from their scores and offsets, and decode only those."""
    scores, offsets = outputs
    flat = scores.ravel()
    places = _best(flat, min(spec.candidates, len(anchors)), min_score)
    rows, class_ids = np.divmod(places, scores.shape[1])
    return Candidates(decode(offsets[rows], anchors[rows], spec), flat[places], class_ids.astype(np.int32))


def _select_decoded(outputs: Sequence[np.ndarray], min_score: float, transposed: list[bool], count: int) -> Candidates:
    xyxy, best, classes = (each.T if turn else each for each, turn in zip(outputs, transposed, strict=True))
    rows = _best(best, count, min_score)
    class_ids = classes[rows].argmax(1) if classes.ndim > 1 else classes[rows]
    return Candidates(xyxy[rows], best[rows], class_ids.astype(np.int32))


def _best(scores: np.ndarray, count: int, min_score: float) -> np.ndarray:
    """The places of the `count` best scores, or of more in a crowd. With no `min_score`, just as the graph does."""
    (places,) = (~(scores < min_score)).nonzero()  # NaN stays in, to be noticed
    if len(places) > count and min_score:
        strong = int(np.count_nonzero(scores[places] >= CROWD_SCORE))
        count = max(count, strong, min((1 + _WEAK_PER_STRONG) * strong, _MOST_CANDIDATES))
    if len(places) > count:
        places = np.sort(places[np.argpartition(scores[places], -count)[-count:]])
    return places[(-scores[places]).argsort(kind="stable")]
