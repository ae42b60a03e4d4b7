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
    """All-point mAP at IoU 0.5, and at 0.75, which still tells models apart once the first has levelled off."""
    backend, spec, found = TorchBackend(network), network.spec, []
    for sample in samples:
        if (bgr := read_or_warn(sample)) is None:
            found.append(Detections.empty(spec.classes))
            continue
        found.append(
            suppress(backend.run(resize(bgr, spec)), spec, (bgr.shape[1], bgr.shape[0]), EVAL_SCORE, spec.nms_iou)
        )
    return {
        name: fmean(voc_ap(samples, found, spec.classes, eleven_point=False, iou=iou).values() or [0])
        for name, iou in (("map50", 0.5), ("map75", 0.75))
    }
