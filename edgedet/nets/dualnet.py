"""DualNet (Pan et al., 2019): a shallow path over a larger image, added into MobileNetV2-SSD layer by layer."""

from torch import Tensor, nn
from torch.nn import functional

from edgedet.nets.blocks import ConvNorm, InvertedResidual
from edgedet.nets.mobilenetv2_ssd import MobileNetV2SSD
from edgedet.nets.registry import register
from edgedet.spec import ModelSpec

# Table 1: output channels and stride of auxiliary layers 2 to 9, and the backbone layer that each one joins.
_AUXILIARY = ((16, 2), (24, 2), (32, 2), (64, 2), (96, 1), (160, 2), (320, 1), (1280, 1))
_EARLY_FUSION = (2, 3, 5, 8, 12, 15, 18, 19)
_FIRST_GAIN = 0.02


@register("dualnet")
class DualNet(MobileNetV2SSD):
    input_reduction = 2.0

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.auxiliary = nn.ModuleDict({"1": ConvNorm(3, 32, 3, 2, reads_pixels=True)})
        inputs = 32
        for number, (channels, stride) in enumerate(_AUXILIARY, 2):
            layer = InvertedResidual(inputs, channels, stride, expansion=1 if number == 2 else 6)
            # Starting near zero leaves a pretrained backbone, or a trained baseline, working as it did.
            nn.init.constant_(layer.project.norm.weight, _FIRST_GAIN)
            self.auxiliary[str(number)], inputs = layer, channels

    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        stem, *layers = self.auxiliary.values()
        features, residuals = stem(pixels), {}
        for joins, layer in zip(_EARLY_FUSION, layers, strict=True):
            residuals[str(joins)] = features = layer(features)

        def fuse(number: str, backbone: Tensor) -> Tensor:  # Equation 6
            return backbone + residuals[number] if number in residuals else backbone

        return self.pyramid(functional.avg_pool2d(pixels, 2), fuse)
