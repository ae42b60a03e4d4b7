"""Scoring a network during training, through the same steps that a deployed model takes."""

from collections.abc import Sequence
from statistics import fmean

from edgedet.data.dataset import Sample
from edgedet.detections import Detections
from edgedet.metrics.voc import voc_ap
from edgedet.nets.network import Network
from edgedet.runtime.frame import EVAL_SCORE, resize, suppress
from edgedet.runtime.torch_backend import TorchBackend
from edgedet.train.batches import read_or_warn


def validate(network: Network, samples: Sequence[Sample]) -> dict[str, float]:
    """All-point mAP at IoU 0.5, and over 0.5 to 0.95, which tells models apart once the first has levelled off."""
    backend, spec, found = TorchBackend(network), network.spec, []
    for sample in samples:
        if (bgr := read_or_warn(sample)) is None:
            found.append(Detections.empty(spec.classes))
            continue
        found.append(
            suppress(backend.run(resize(bgr, spec)), spec, (bgr.shape[1], bgr.shape[0]), EVAL_SCORE, spec.nms_iou)
        )
    maps = [
        fmean(voc_ap(samples, found, spec.classes, eleven_point=False, iou=percent / 100).values() or [0])
        for percent in range(50, 100, 5)
    ]
    return {"map50": maps[0], "map50_95": fmean(maps)}
