"""Losses. They take FP32 outputs, whatever precision the network ran in."""

from collections.abc import Callable

import torch
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from edgedet.nets.network import Network
from edgedet.train.batches import Targets
from edgedet.train.matching import match_by_prediction, paired_iou

Loss = Callable[[Network, Tensor, Tensor, Targets], dict[str, Tensor]]


def quality_loss(network: Network, logits: Tensor, offsets: Tensor, targets: Targets) -> dict[str, Tensor]:
    """Scores learn the IoU of their own box, so the best box survives NMS: varifocal loss, here over a softmax."""
    images, anchors, matched = match_by_prediction(network, logits, offsets, targets)
    predicted = network.decode(offsets[images, anchors], network.anchors[anchors])
    quality = paired_iou(predicted.detach(), targets.xyxy[matched]).clamp(min=0.1)
    log_total = logits.logsumexp(-1)
    log_background = logits[..., -1] - log_total
    log_class = logits[images, anchors, targets.class_ids[matched]] - log_total[images, anchors]
    focus = (0.75 * torch.expm1(log_background) ** 2).index_put((images, anchors), quality * (1 - quality))
    class_loss = -(focus * log_background).sum() - (quality**2 * log_class).sum()
    box_loss = (quality * generalized_box_iou_loss(predicted, targets.xyxy[matched])).sum()
    weight = quality.sum().clamp(min=len(logits))
    return {"class": class_loss / weight, "box": 2.5 * box_loss / weight}


LOSSES: dict[str, Loss] = {"quality": quality_loss}
