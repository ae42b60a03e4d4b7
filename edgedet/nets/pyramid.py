"""The edgedet family: anchor-free detectors with a light two-way pyramid and one head for its three levels."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgedet.nets.backbones import BACKBONES
from edgedet.nets.blocks import ConvNorm
from edgedet.nets.cpu_kernels import convolve
from edgedet.nets.heads import AnchorHead
from edgedet.nets.network import Network
from edgedet.nets.pretrained import load_timm_backbone
from edgedet.nets.registry import register
from edgedet.spec import ModelSpec

_STRIDES = (8, 16, 32)
_USUAL_SIDES = (36, 88, 200)
"""In pixels, the box that a cell of each level gives when its offsets are zero."""


class _Separable(nn.Module):
    """A depthwise and a pointwise convolution. A norm between them would cost a sixth of a CPU's training time."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width)
        self.mix = ConvNorm(width, width, activation=nn.ReLU)
        with torch.no_grad():  # starting near the identity passes the backbone's features on from the first step
            self.spatial.weight[..., kernel // 2, kernel // 2] += 1

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(convolve(self.spatial, features, self.spatial.weight, self.spatial.bias))


@register("edgedet")
class PyramidDetector(Network):
    anchor_free = True

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.layout, width = BACKBONES[str(self.option("backbone"))], int(str(self.option("width")))
        self.backbone = self.layout.layers()
        tapped = (self.backbone[str(number)].outputs for number in self.layout.last_layers)
        self.laterals = nn.ModuleList(ConvNorm(each, width, activation=nn.Identity) for each in tapped)  # type: ignore[arg-type]
        self.downward = nn.ModuleList(_Separable(width, kernel) for kernel in (3, 3, 5))
        self.shrink = nn.ModuleList(
            ConvNorm(width, width, 3, 2, groups=width, activation=nn.Identity) for _ in _STRIDES[1:]
        )
        self.upward = nn.ModuleList(_Separable(width, kernel) for kernel in (3, 5))
        self.heads = nn.ModuleList(
            nn.Sequential(_Separable(width, 3), _Separable(width, 3), AnchorHead(width, 1, len(spec.classes)))
            for _ in _STRIDES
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
        for lateral, (first, last) in zip(self.laterals, pairwise((0, *self.layout.last_layers)), strict=True):
            features = _through(layers[first:last], features)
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
        return load_timm_backbone(self.backbone, self.layout.imagenet_weights)


def _through(stage: list[nn.Module], features: Tensor) -> Tensor:
    """Run a stage. On a CPU a frozen one takes two images at a time, which fit the cache and so run far faster."""
    if features.is_cpu and features.shape[0] > 2 and not any(layer.training for layer in stage):
        return torch.cat([_through(stage, pair) for pair in features.split(2)])
    for layer in stage:
        features = layer(features)
    return features
