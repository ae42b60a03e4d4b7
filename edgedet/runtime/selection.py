"""The end of one of our graphs, done on the host: choosing the best boxes and decoding them."""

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
    flat, count = scores.ravel(), min(spec.candidates, len(anchors))
    (places,) = (~(flat < floor)).nonzero()  # NaN stays in, to be noticed
    if len(places) > count:
        places = np.sort(places[np.argpartition(flat[places], -count)[-count:]])
    places = places[(-flat[places]).argsort(kind="stable")]
    rows, class_ids = np.divmod(places, scores.shape[1])
    return Candidates(decode(offsets[rows], anchors[rows], spec), flat[places], class_ids.astype(np.int32))
