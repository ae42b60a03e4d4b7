"""Losses. They take FP32 outputs, whatever precision the network ran in."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from edgedet.errors import EdgedetError
from edgedet.nets.network import Network
from edgedet.train.batches import Targets
from edgedet.train.matching import match_by_overlap, match_by_prediction, match_one_each, paired_iou, split_off_ignored

Loss = Callable[[Network, Tensor, Tensor, Targets], dict[str, Tensor]]


def quality_loss(network: Network, logits: Tensor, offsets: Tensor, targets: Targets) -> dict[str, Tensor]:
    """Scores learn the IoU of their own box, so the best box survives NMS: varifocal loss, here over a softmax."""
    targets, background = split_off_ignored(network, targets, len(logits))
    images, anchors, matched = match_by_prediction(network, logits, offsets, targets)
    predicted = network.decode(offsets[images, anchors], network.anchors[anchors])
    quality = paired_iou(predicted.detach(), targets.xyxy[matched]).clamp(min=0.1)
    # One lookup for both, since the gradient of each lookup is as large as all the logits.
    places = torch.arange(logits.shape[-1] - 1, logits.numel(), logits.shape[-1], device=logits.device)
    own_places = (images * logits.shape[1] + anchors) * logits.shape[-1] + targets.class_ids[matched]
    log_scores = logits.log_softmax(-1).flatten().gather(0, torch.cat([places, own_places]))
    log_background, log_class = log_scores[: len(places)].view_as(background), log_scores[len(places) :]
    focus = (0.75 * background * torch.expm1(log_background) ** 2).index_put((images, anchors), quality * (1 - quality))
    class_loss = -(focus * log_background).sum() - (quality**2 * log_class).sum()
    box_loss = (quality * generalized_box_iou_loss(predicted, targets.xyxy[matched])).sum()
    weight = quality.sum().clamp(min=len(logits))
    return {"class": class_loss / weight, "box": 2.5 * box_loss / weight}


def multibox_loss(network: Network, logits: Tensor, offsets: Tensor, targets: Targets) -> dict[str, Tensor]:
    """SSD's: cross entropy on the positives and three times as many of the hardest negatives; smooth L1 on offsets."""
    targets, background = split_off_ignored(network, targets, len(logits))
    images, anchors, matched = match_by_overlap(network, targets)
    log_scores = logits.log_softmax(-1)
    negative = -log_scores[..., -1] * background.index_put((images, anchors), background.new_zeros(()))
    rank = negative.detach().argsort(dim=1, descending=True).argsort(dim=1)
    hardest = rank < 3 * images.bincount(minlength=len(logits)).clamp(min=1)[:, None]
    class_loss = negative[hardest].sum() - log_scores[images, anchors, targets.class_ids[matched]].sum()
    wanted = network.encode(targets.xyxy[matched], network.anchors[anchors])
    box_loss = functional.smooth_l1_loss(offsets[images, anchors], wanted, reduction="sum")
    return {"class": class_loss / max(len(matched), 1), "box": box_loss / max(len(matched), 1)}


def squeezedet_loss(network: Network, logits: Tensor, offsets: Tensor, targets: Targets) -> dict[str, Tensor]:
    """SqueezeDet's, with its weights: confidence is regressed to IoU, and classes and boxes learn on positives only."""
    targets, background = split_off_ignored(network, targets, len(logits))
    images, anchors, matched = match_one_each(network, targets)
    objects, placed = max(len(matched), 1), network.anchors[anchors]
    confidence = logits[..., -1].sigmoid()
    overlap = paired_iou(network.decode(offsets[images, anchors].detach(), placed), targets.xyxy[matched])
    positive = ((confidence[images, anchors] - overlap) ** 2).sum() / objects
    negative = (
        confidence**2 * background.index_put((images, anchors), background.new_zeros(()))
    ).sum() / confidence.shape[1]
    box = ((offsets[images, anchors] - network.encode(targets.xyxy[matched], placed)) ** 2).sum()
    classes = functional.cross_entropy(logits[images, anchors, :-1], targets.class_ids[matched], reduction="sum")
    return {
        "class": classes / objects,
        "confidence": (75 * positive + 100 * negative) / len(logits),
        "box": 5 * box / objects,
    }


LOSSES: dict[str, Loss] = {"quality": quality_loss, "multibox": multibox_loss, "squeezedet": squeezedet_loss}


def choose_loss(network: Network, name: str | None) -> Loss:
    suitable = ("quality", "multibox") if network.has_background else ("squeezedet",)
    if name and name not in suitable:
        raise EdgedetError(
            f"The {name} loss does not suit {network.spec.architecture}'s head. Use {' or '.join(suitable)}."
        )
    return LOSSES[name or suitable[0]]
