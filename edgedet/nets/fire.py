"""The fire models: fire-FRD-CNN (Li et al., 2019, Table 2) and its baselines SqueezeDet and SqueezeDet+."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from edgedet.nets.blocks import ConvNorm
from edgedet.nets.heads import AnchorHead
from edgedet.nets.network import Network
from edgedet.nets.registry import register
from edgedet.nets.reuse import MakeUnit, ReusingChain, complete
from edgedet.spec import ModelSpec


class _Layout(NamedTuple):
    stem_channels: int
    stem_kernel: int
    padded: bool
    pools_after: tuple[int, ...]
    fires: tuple[tuple[int, int], ...]
    """Squeeze and expand widths, from fire2 on."""


_FIRST_SIX = (*[(96, 64)] * 2, *[(192, 128)] * 2, *[(288, 192)] * 2)
_LAYOUTS = {
    "fire-frd": _Layout(96, 7, False, (1, 5, 10), (*_FIRST_SIX, *[(288, 192)] * 2, *[(384, 256)] * 5, (512, 384))),
    "squeezedet-plus": _Layout(96, 7, False, (1, 4, 8), (*_FIRST_SIX, *[(384, 256)] * 4)),
    "squeezedet": _Layout(64, 3, True, (1, 3, 5), tuple((s, 4 * s) for s in (16, 16, 32, 32, 48, 48, 64, 64, 96, 96))),
}
_BYPASSED = ("fire3", "fire5")
_CONCATENATES = complete(*(f"fire{n}" for n in range(6, 11))) | complete(*(f"fire{n}" for n in range(11, 16)))


class _Fire(nn.Module):
    def __init__(self, inputs: int, squeeze: int, expand: int) -> None:
        super().__init__()
        self.squeeze = ConvNorm(inputs, squeeze, activation=nn.ReLU)
        self.expand1 = ConvNorm(squeeze, expand, activation=nn.ReLU)
        self.expand3 = ConvNorm(squeeze, expand, 3, activation=nn.ReLU)

    def forward(self, features: Tensor) -> Tensor:
        squeezed = self.squeeze(features)
        return torch.cat([self.expand1(squeezed), self.expand3(squeezed)], 1)


def _units(layout: _Layout) -> dict[str, MakeUnit]:
    def stem(inputs: int) -> tuple[nn.Module, int]:
        channels = layout.stem_channels
        return ConvNorm(
            inputs, channels, layout.stem_kernel, 2, padded=layout.padded, activation=nn.ReLU, reads_pixels=True
        ), channels

    def fire(squeeze: int, expand: int) -> MakeUnit:
        return lambda inputs: (_Fire(inputs, squeeze, expand), 2 * expand)

    units: dict[str, MakeUnit] = {}
    for number, make in enumerate([stem, *(fire(*widths) for widths in layout.fires)], 1):
        units["conv1" if number == 1 else f"fire{number}"] = make
        if number in layout.pools_after:
            units[f"maxpool{number}"] = lambda inputs: (nn.MaxPool2d(3, 2, int(layout.padded)), inputs)
    return units


@register("fire")
class FireNet(Network):
    has_background = False

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = ReusingChain(self, _units(_LAYOUTS[spec.architecture]), _BYPASSED, _CONCATENATES)
        head = AnchorHead(
            self.backbone.outputs, len(spec.anchors[0]), len(spec.classes), kernel=3, has_background=False
        )
        self.heads = nn.ModuleList([nn.Sequential(nn.Dropout(0.5), head)])

    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        return self.backbone(pixels, self.backbone.order[-1:])

    def cell_centres(self, level: int, cells: int, side: int) -> Tensor:
        return torch.arange(1, cells + 1) * side / (cells + 1)

    def scores(self, logits: Tensor) -> Tensor:
        return logits[..., :-1].softmax(-1) * logits[..., -1:].sigmoid()
