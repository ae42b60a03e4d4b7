"""edgedet-n: an anchor-free detector with a light two-way pyramid and one head for its three levels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgedet.nets.blocks import ConvNorm
from edgedet.nets.heads import AnchorHead
from edgedet.nets.mobilenetv2_ssd import IMAGENET_WEIGHTS, mobilenetv2_layers
from edgedet.nets.network import Network
from edgedet.nets.pretrained import load_timm_backbone
from edgedet.nets.registry import register
from edgedet.spec import ModelSpec

_WIDTH = 96
_STRIDES = (8, 16, 32)
_LAST_LAYERS = (7, 14, 19)
"""Of the backbone, at each stride."""
_USUAL_SIDES = (36, 88, 200)
"""In pixels, the box that a cell of each level gives when its offsets are zero."""


class _Separable(nn.Module):
    """No norm between its two convolutions: it would fold away, and cost a sixth of a CPU's training time."""

    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(_WIDTH, _WIDTH, kernel, padding=kernel // 2, groups=_WIDTH)
        self.mix = ConvNorm(_WIDTH, _WIDTH, activation=nn.ReLU)
        with torch.no_grad():  # starting near the identity passes the backbone's features on from the first step
            self.spatial.weight[..., kernel // 2, kernel // 2] += 1

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(self.spatial(features))


@register("edgedet")
class EdgedetN(Network):
    anchor_free = True

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = mobilenetv2_layers()
        widths = (self.backbone[str(number)].outputs for number in _LAST_LAYERS)
        self.laterals = nn.ModuleList(ConvNorm(width, _WIDTH, activation=nn.Identity) for width in widths)  # type: ignore[arg-type]
        self.downward = nn.ModuleList(map(_Separable, (3, 3, 5)))
        self.shrink = nn.ModuleList(
            ConvNorm(_WIDTH, _WIDTH, 3, 2, groups=_WIDTH, activation=nn.Identity) for _ in _STRIDES[1:]
        )
        self.upward = nn.ModuleList(map(_Separable, (3, 5)))
        self.heads = nn.ModuleList(
            nn.Sequential(_Separable(3), _Separable(3), AnchorHead(_WIDTH, 1, len(spec.classes))) for _ in _STRIDES
        )
        # An object of any size then teaches every level. Each keeps its own norms and biases.
        for head in self.heads[1:]:
            for own, first in zip(head.modules(), self.heads[0].modules(), strict=True):
                if isinstance(own, nn.Conv2d) and isinstance(first, nn.Conv2d):
                    own.weight = first.weight
                elif isinstance(own, AnchorHead) and isinstance(first, AnchorHead):
                    own.shared_weight = first.shared_weight

    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        features, maps, layers = pixels, [], list(self.backbone.values())
        for lateral, first, last in zip(self.laterals, (0, *_LAST_LAYERS), _LAST_LAYERS, strict=False):
            features = _through(nn.Sequential(*layers[first:last]), features)
            maps.append(lateral(features))
        maps[2] = self.downward[2](maps[2])
        for level in (1, 0):
            coarse = functional.interpolate(maps[level + 1], [int(side) for side in maps[level].shape[2:]])
            maps[level] = self.downward[level](maps[level] + coarse)
        for level in (1, 2):
            maps[level] = self.upward[level - 1](maps[level] + self.shrink[level - 1](maps[level - 1]))
        return maps

    def cell_centres(self, level: int, cells: int, side: int) -> Tensor:
        return torch.arange(cells) * _STRIDES[level] + 0.5

    def anchor_shapes(self, level: int) -> Tensor:
        return torch.full((1, 2), float(_USUAL_SIDES[level]))

    def load_pretrained(self) -> set[str]:
        return load_timm_backbone(self.backbone, IMAGENET_WEIGHTS)


def _through(stage: nn.Sequential, features: Tensor) -> Tensor:
    """A frozen stage needs no batch statistics, and a CPU runs it far faster on as few images as its cache holds."""
    if features.is_cpu and features.shape[0] > 2 and not any(layer.training for layer in stage):
        return torch.cat([stage(pair) for pair in features.split(2)])
    return stage(features)
