"""The end of a graph, done on the host: choosing the best boxes and decoding them."""

import numpy as np

from edgedet.runtime.frame import Candidates
from edgedet.spec import LARGEST_LOG_GROWTH, ModelSpec


def decode(offsets: np.ndarray, anchors: np.ndarray, spec: ModelSpec) -> np.ndarray:
    centre_step, size_step = spec.offset_steps
    sides = anchors[..., 2:]
    centres = anchors[..., :2] + offsets[..., :2] * centre_step * sides
    halves = np.exp(np.minimum(offsets[..., 2:] * size_step, LARGEST_LOG_GROWTH)) * sides / 2
    return np.concatenate([centres - halves, centres + halves], -1)


def select(scores: np.ndarray, offsets: np.ndarray, anchors: np.ndarray, spec: ModelSpec, floor: float) -> Candidates:
    """What the graph would give, less what scores below `floor`. That leaves dozens to sort, and not thousands."""
    flat = scores.ravel()
    places = _best(flat, min(spec.candidates, len(anchors)), floor)
    rows, class_ids = np.divmod(places, scores.shape[1])
    return Candidates(decode(offsets[rows], anchors[rows], spec), flat[places], class_ids.astype(np.int32))


def select_imported(*outputs: np.ndarray, transposed: list[bool], count: int, floor: float) -> Candidates:
    """The same for an imported graph. For each box, `classes` has either its class scores or its class."""
    xyxy, best, classes = (each.T if turn else each for each, turn in zip(outputs, transposed, strict=True))
    rows = _best(best, count, floor)
    class_ids = classes[rows].argmax(1) if classes.ndim > 1 else classes[rows]
    return Candidates(xyxy[rows], best[rows], class_ids.astype(np.int32))


def _best(scores: np.ndarray, count: int, floor: float) -> np.ndarray:
    (places,) = (~(scores < floor)).nonzero()  # NaN stays in, to be noticed
    if len(places) > count:
        places = np.sort(places[np.argpartition(scores[places], -count)[-count:]])
    return places[(-scores[places]).argsort(kind="stable")]
