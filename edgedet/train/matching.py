"""Which anchors answer for which labelled box."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_convert, box_iou

from edgedet.nets.network import Network
from edgedet.train.batches import Targets
from edgedet.train.reading import IGNORE

_SHORTLIST = 40
_ANCHORS_PER_BOX = 10


class Matches(NamedTuple):
    """One row per positive anchor."""

    image_ids: Tensor
    anchor_ids: Tensor
    target_ids: Tensor


def _shared_area(first: Tensor, second: Tensor) -> Tensor:
    return (
        (torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2]))
        .clamp(min=0)
        .prod(-1)
    )


def paired_iou(first: Tensor, second: Tensor) -> Tensor:
    shared = _shared_area(first, second)
    total = (first[..., 2:] - first[..., :2]).prod(-1) + (second[..., 2:] - second[..., :2]).prod(-1)
    return shared / (total - shared).clamp(min=1e-9)


def anchor_fit(network: Network, xyxy: Tensor) -> Tensor:
    """IoU of each box with each anchor. Among anchors that tie, as those inside a box do, the nearest leads."""
    overlap = box_iou(xyxy, box_convert(network.anchors, "cxcywh", "xyxy"))
    distance = torch.cdist((xyxy[:, :2] + xyxy[:, 2:]) / 2, network.anchors[:, :2])
    return overlap / (1 + 0.2 * distance / (xyxy[:, 2:] - xyxy[:, :2]).norm(dim=1, keepdim=True))


def point_fit(network: Network, xyxy: Tensor) -> Tensor:
    """With no anchors: high for cells near a box's centre, on the levels that suit its size."""
    x, y, usual = network.anchors[:, :3].T.contiguous()
    left, top, right, bottom = xyxy.T[..., None]
    width, height = right - left, bottom - top
    # A box narrower than a few cells must still reach some.
    across = ((left + right) / 2 - x) / torch.maximum(width, usual / 2)
    down = ((top + bottom) / 2 - y) / torch.maximum(height, usual / 2)
    misfit = (width * height).log() / 2 - usual.log()
    # The floor keeps the result out of the subnormal numbers, which are slow.
    return (-4 * (across.square() + down.square()) - misfit.square()).clamp(min=-50).exp()


@torch.no_grad()
def match_by_prediction(network: Network, logits: Tensor, offsets: Tensor, targets: Targets) -> Matches:
    """Of the anchors that fit a box, take those that already predict it best."""
    fits = (point_fit if network.anchor_free else anchor_fit)(network, targets.xyxy)
    fit, shortlist = fits.topk(min(_SHORTLIST, len(network.anchors)))
    images = targets.image_ids[:, None]
    overlap = paired_iou(network.decode(offsets[images, shortlist], network.anchors[shortlist]), targets.xyxy[:, None])
    scores = network.scores(logits[images, shortlist])
    score = scores.gather(2, targets.class_ids[:, None, None].expand(-1, shortlist.shape[1], 1))[..., 0]
    best = (fit * overlap**3 * (score + 1e-3) ** 0.5).topk(min(_ANCHORS_PER_BOX, shortlist.shape[1])).indices
    # A small box touches few anchors, and must not claim those that cannot see it.
    near = torch.nonzero(fit.gather(1, best) >= 0.4 * fit[:, :1], as_tuple=True)
    claims = Matches(targets.image_ids[near[0]], shortlist.gather(1, best)[near], near[0])
    return strongest_claims(claims, overlap.gather(1, best)[near], len(network.anchors))


@torch.no_grad()
def match_by_overlap(network: Network, targets: Targets) -> Matches:
    """SSD's rule: a box takes its best anchor, and every anchor that overlaps it by half."""
    overlap = box_iou(targets.xyxy, box_convert(network.anchors, "cxcywh", "xyxy"))
    overlap.scatter_(1, anchor_fit(network, targets.xyxy).argmax(1, keepdim=True), 2.0)
    target_ids, anchor_ids = torch.nonzero(overlap >= 0.5, as_tuple=True)
    claims = Matches(targets.image_ids[target_ids], anchor_ids, target_ids)
    return strongest_claims(claims, overlap[target_ids, anchor_ids], len(network.anchors))


@torch.no_grad()
def match_one_each(network: Network, targets: Targets) -> Matches:
    """SqueezeDet's rule: each box in turn takes the best anchor that is still free."""
    shortlists = anchor_fit(network, targets.xyxy).topk(min(_SHORTLIST, len(network.anchors))).indices
    taken: dict[tuple[int, int], int] = {}
    for target, (image, shortlist) in enumerate(zip(targets.image_ids.tolist(), shortlists.tolist(), strict=True)):
        taken.setdefault(
            (image, next((each for each in shortlist if (image, each) not in taken), shortlist[0])), target
        )
    rows = targets.image_ids.new_tensor([(*slot, target) for slot, target in taken.items()])
    return Matches(*rows.reshape(-1, 3).unbind(1))


@torch.no_grad()
def split_off_ignored(network: Network, targets: Targets, images: int) -> tuple[Targets, Tensor]:
    """The real boxes, and for each image and anchor 1 if it may count as background, else 0."""
    ignored = targets.class_ids == IGNORE
    if not ignored.any():  # each lookup by a mask makes a GPU wait
        return targets, network.anchors.new_ones(images, len(network.anchors))
    anchors, regions = box_convert(network.anchors, "cxcywh", "xyxy"), targets.xyxy[ignored]
    inside = _shared_area(regions[:, None], anchors) > 0.5 * network.anchors[:, 2:].prod(1)
    covers = anchors.new_zeros(images, len(anchors)).index_add_(0, targets.image_ids[ignored], inside.float())
    return Targets(*(column[~ignored] for column in targets)), (covers == 0).float()


def strongest_claims(claims: Matches, strength: Tensor, anchors: int) -> Matches:
    """Give an anchor that several boxes claim to the strongest."""
    by_strength = strength.argsort(descending=True, stable=True)
    slots, by_slot = (claims.image_ids * anchors + claims.anchor_ids)[by_strength].sort(stable=True)
    winners = by_strength[by_slot[slots.diff(prepend=slots[:1] - 1) != 0]]
    return Matches(*(column[winners] for column in claims))
