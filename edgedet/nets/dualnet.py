"""DualNet (Pan et al., 2019): a shallow path over a larger image, added into MobileNetV2-SSD layer by layer."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgedet import catalog
from edgedet.nets.blocks import ConvNorm, InvertedResidual
from edgedet.nets.mobilenetv2_ssd import MobileNetV2SSD
from edgedet.nets.registry import register
from edgedet.spec import ModelSpec

# Table 1: output channels and stride of auxiliary layers 2 to 9.
_AUXILIARY = ((16, 2), (24, 2), (32, 2), (64, 2), (96, 1), (160, 2), (320, 1), (1280, 1))
# Table 3: the backbone layer that each of them joins.
_JOINS = {
    "early": (2, 3, 5, 8, 12, 15, 18, 19),
    "late": (2, 4, 7, 11, 14, 17, 18, 19),
    "detection": (None, None, None, None, None, 15, 18, 19),
}
_FIRST_GAIN = 0.02


@register("dualnet")
class DualNet(MobileNetV2SSD):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.halves = catalog.input_scale(spec) == 2
        self.backbone_hw = [round(side / catalog.input_scale(spec)) for side in reversed(spec.input_wh)]
        self.joins = _JOINS[self.option("fusion") or "early"]
        self.auxiliary = nn.ModuleDict({"1": ConvNorm(3, 32, 3, 2, reads_pixels=True)})
        self.mixers = nn.ModuleDict()
        inputs = 32
        for number, ((channels, stride), joins) in enumerate(zip(_AUXILIARY, self.joins, strict=True), 2):
            # DualNet-512 has already resized layer 1's output to the size of the backbone's layer 2.
            layer = InvertedResidual(
                inputs, channels, stride if number > 2 or self.halves else 1, 6 if number > 2 else 1
            )
            # Starting near zero leaves a pretrained backbone, or a trained baseline, working as it did.
            nn.init.constant_(layer.project.norm.weight, _FIRST_GAIN)
            self.auxiliary[str(number)], inputs = layer, channels
            if joins and self.option("method") == "concat":
                self.mixers[str(joins)] = _mixer(channels)
        if self.option("auxiliary") == "shared":
            for auxiliary, backbone in self._twins():
                auxiliary.conv.weight = backbone.conv.weight

    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        stem, *layers = self.auxiliary.values()
        features, residuals = stem(pixels), {}
        if self.halves:
            small = functional.avg_pool2d(pixels, 2)
        else:
            small = functional.interpolate(pixels, self.backbone_hw, mode="bilinear")
            features = functional.interpolate(features, [(side + 1) // 2 for side in self.backbone_hw], mode="bilinear")
        for joins, layer in zip(self.joins, layers, strict=True):
            residuals[str(joins)] = features = layer(features)

        def fuse(number: str, backbone: Tensor) -> Tensor:
            if number in self.mixers:
                return self.mixers[number](torch.cat([backbone, residuals[number]], 1))
            return backbone + residuals[number] if number in residuals else backbone  # Equation 6

        return self.pyramid(small, fuse)

    def load_pretrained(self) -> set[str]:
        loaded = super().load_pretrained()
        if loaded and self.option("auxiliary") == "pretrained":
            for auxiliary, backbone in self._twins():
                auxiliary.load_state_dict(backbone.state_dict())
        return loaded

    def _twins(self) -> Iterator[tuple[ConvNorm, ConvNorm]]:
        """The blocks in one row of Table 1. Layer 9 has no twin: the backbone's last layer is a plain convolution."""
        for layer, number in zip(self.auxiliary.values(), (1, *_JOINS["early"][:-1]), strict=False):
            pairs = zip(layer.modules(), self.backbone[str(number)].modules(), strict=True)
            yield from ((a, b) for a, b in pairs if isinstance(a, ConvNorm) and isinstance(b, ConvNorm))


@torch.no_grad()
def _mixer(channels: int) -> nn.Conv2d:
    """Brings a concatenation back to the width that the next layer takes. It starts out as the sum."""
    mixer = nn.Conv2d(2 * channels, channels, 1)
    mixer.weight.copy_(torch.eye(channels).repeat(1, 2)[..., None, None])
    assert mixer.bias is not None
    mixer.bias.zero_()
    return mixer
