"""Picks and decodes the best boxes on the host. That is faster than the graph's own TopK, and has no fixed limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from edgedet.backends.base import Candidates
from edgedet.spec import LARGEST_LOG_GROWTH, ModelSpec

if TYPE_CHECKING:
    import onnx

    from edgedet.graph.onnx_file import OnnxModel

CROWD_SCORE = 0.1
"""Candidates from this score up are never cut off in silence."""
_WEAK_PER_STRONG = 3
_MOST_CANDIDATES = 30_000


@dataclass(frozen=True, eq=False)
class Selection:
    """The end of a graph. Call it with one image's outputs and a least score."""

    spec: ModelSpec
    anchors: np.ndarray | None = None
    """If set, the outputs are class scores and offsets. If not: corners, best scores, and class scores or ids."""
    takes_logits: bool = False
    """Whether the class scores come before their softmax, with the background last."""
    transposed: Sequence[bool] = ()

    def __call__(self, outputs: Sequence[np.ndarray], min_score: float) -> Candidates:
        if self.anchors is None:
            xyxy, best, classes = (
                each.T if turn else each for each, turn in zip(outputs, self.transposed, strict=True)
            )
            rows = _best(best, self.spec.candidates, min_score)
            class_ids = classes[rows].argmax(1) if classes.ndim > 1 else classes[rows]
            return Candidates(xyxy[rows], best[rows], class_ids.astype(np.int32))
        scores, offsets = outputs
        likely = None
        if self.takes_logits:
            likely, scores = _softmax_of_likely(scores, min_score)
        flat = scores.ravel()
        places = _best(flat, min(self.spec.candidates, len(self.anchors)), min_score)
        rows, class_ids = np.divmod(places, scores.shape[1])
        rows = rows if likely is None else likely[rows]
        return Candidates(
            decode(offsets[rows], self.anchors[rows], self.spec), flat[places], class_ids.astype(np.int32)
        )


def split_off_selection(model: "OnnxModel") -> "tuple[onnx.ModelProto, Selection]":
    """The graph up to every box's scores, and the selection that does the rest."""
    from edgedet.graph import structure

    decoding, graph = model.decoding, model.proto.graph
    makers = {name: node for node in graph.node for name in node.output}
    if decoding.anchors:
        last = makers[decoding.classes]
        takes_logits = last.op_type == "Slice" and makers[last.input[0]].op_type == "Softmax"
        ends = [makers[last.input[0]].input[0] if takes_logits else decoding.classes, decoding.boxes]
        selection = Selection(model.spec, structure.constant(graph, decoding.anchors), takes_logits)
        return structure.with_outputs(model.proto, ends), selection
    names = [decoding.boxes, str(decoding.best_scores), decoding.classes]
    transposed = [makers[name].op_type == "Transpose" for name in names]  # NumPy does that for free
    ends = [makers[name].input[0] if skip else name for name, skip in zip(names, transposed, strict=True)]
    return structure.with_outputs(model.proto, ends), Selection(model.spec, transposed=transposed)


def decode(offsets: np.ndarray, anchors: np.ndarray, spec: ModelSpec) -> np.ndarray:
    centre_step, size_step = spec.offset_steps
    sides = anchors[..., 2:]
    centres = anchors[..., :2] + offsets[..., :2] * centre_step * sides
    halves = np.exp(np.minimum(offsets[..., 2:] * size_step, LARGEST_LOG_GROWTH)) * sides / 2
    return np.concatenate([centres - halves, centres + halves], -1)


def _softmax_of_likely(logits: np.ndarray, min_score: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows in which some class can reach `min_score`, and their class scores. Most rows are plain background."""
    rows = np.arange(len(logits))
    if min_score > 0:
        # A class scores at most what it would against the background alone.
        odds = math.log(min_score / max(1 - min_score, 1e-6)) - 1e-3
        below = logits < logits[:, -1:] + np.float32(odds)  # NaN is not below, so it stays in and is noticed
        below[:, -1] = True
        is_likely = np.zeros(len(logits), bool)
        is_likely[np.flatnonzero(~below) // logits.shape[1]] = True
        (rows,) = is_likely.nonzero()
    chosen = logits[rows]
    weights = np.exp(chosen - chosen.max(axis=1, keepdims=True))
    return rows, weights[:, :-1] / weights.sum(axis=1, keepdims=True)


def _best(scores: np.ndarray, count: int, min_score: float) -> np.ndarray:
    """The places of the `count` best scores, or of more in a crowd. With no `min_score`, just as the graph does."""
    (places,) = (~(scores < min_score)).nonzero()  # NaN stays in, to be noticed
    if len(places) > count and min_score:
        strong = int(np.count_nonzero(scores[places] >= CROWD_SCORE))
        count = max(count, strong, min((1 + _WEAK_PER_STRONG) * strong, _MOST_CANDIDATES))
    if len(places) > count:
        places = np.sort(places[np.argpartition(scores[places], -count)[-count:]])
    return places[(-scores[places]).argsort(kind="stable")]
