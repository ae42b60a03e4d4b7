"""The layers that turn a feature map into class logits and box offsets for each anchor."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_OBJECT_PRIOR = 0.005
_FIRST_CONFIDENCE_LOGIT = -2.0
_BACKGROUND_MARGIN = 1.0
"""Training plays down easy negatives, which inflates every score. Deployed, the background gets this much back, and
the best threshold falls from about 0.5 to the default one. The order of detections hardly changes."""


class AnchorHead(nn.Module):
    """Per anchor: a logit for each class, one more (background, or confidence), and four offsets."""

    def __init__(
        self, channels: int, anchors: int, classes: int, kernel: int = 1, *, has_background: bool = True
    ) -> None:
        super().__init__()
        self.anchors, self.logits, self.padding = anchors, classes + 1, kernel // 2
        self.margins = [0.0] * classes + [_BACKGROUND_MARGIN * has_background]
        # An anchor's class weights are its own plus a part that all anchors share, so that a few examples teach
        # them all. The sum is one ordinary convolution once exported.
        self.shared_weight = nn.Parameter(torch.randn(self.logits, channels, kernel, kernel) * 0.01 / kernel)
        self.class_weight = nn.Parameter(torch.zeros(anchors, self.logits, channels, kernel, kernel))
        self.class_bias = nn.Parameter(torch.zeros(anchors, self.logits))
        self.box = nn.Conv2d(channels, anchors * 4, kernel, padding=self.padding)
        nn.init.normal_(self.box.weight, std=0.001)
        assert self.box.bias is not None
        nn.init.zeros_(self.box.bias)
        with torch.no_grad():  # start out finding next to nothing, as nearly every anchor should
            self.class_bias[:, :-1] = math.log(_OBJECT_PRIOR / classes) if has_background else 0
            self.class_bias[:, -1] = 0 if has_background else _FIRST_CONFIDENCE_LOGIT

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        weight = (self.class_weight + self.shared_weight).flatten(0, 1)
        bias = self.class_bias if self.training else self.class_bias + torch.tensor(self.margins, device=weight.device)
        logits = functional.conv2d(features, weight, bias.flatten(), padding=self.padding)
        return _per_anchor(logits, self.logits), _per_anchor(self.box(features), 4)


def _per_anchor(maps: Tensor, values: int) -> Tensor:
    """The batch is the -1, so that the exported graph does not name it."""
    return maps.permute(0, 2, 3, 1).reshape(-1, math.prod([int(side) for side in maps.shape[1:]]) // values, values)
