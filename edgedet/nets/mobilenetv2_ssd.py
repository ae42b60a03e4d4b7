"""MobileNetV2 with SSDLite heads: the baseline of the DualNet paper (its section 3.1 and Table 1)."""

from collections.abc import Callable

from torch import Tensor, nn

from edgedet.nets.blocks import ConvNorm, InvertedResidual, depthwise
from edgedet.nets.heads import AnchorHead
from edgedet.nets.network import Network
from edgedet.nets.pretrained import load_timm_backbone
from edgedet.nets.registry import register
from edgedet.spec import ModelSpec

IMAGENET_WEIGHTS = "mobilenetv2_100.ra_in1k"
# Output channels, repeats and first stride of layers 3 to 18.
_STAGES = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
_EXTRA_CHANNELS = (512, 256, 256, 128)
_TAPPED_LAYER = "15"


def mobilenetv2_layers() -> nn.ModuleDict:
    """Keyed by the paper's layer numbers."""
    layers: list[ConvNorm | InvertedResidual] = [
        ConvNorm(3, 32, 3, 2, reads_pixels=True),
        InvertedResidual(32, 16, 1, expansion=1),
    ]
    for channels, repeats, stride in _STAGES:
        for repeat in range(repeats):
            layers.append(InvertedResidual(layers[-1].outputs, channels, 1 if repeat else stride))
    layers.append(ConvNorm(320, 1280))
    return nn.ModuleDict({str(number): layer for number, layer in enumerate(layers, 1)})


@register("mobilenetv2-ssd")
class MobileNetV2SSD(Network):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = mobilenetv2_layers()
        self.extras = nn.ModuleList(
            nn.Sequential(ConvNorm(inputs, outputs // 2), depthwise(outputs // 2, 2), ConvNorm(outputs // 2, outputs))
            for inputs, outputs in zip((1280, *_EXTRA_CHANNELS), _EXTRA_CHANNELS, strict=False)
        )
        self.heads = nn.ModuleList(
            nn.Sequential(depthwise(channels), AnchorHead(channels, len(shapes), len(spec.classes)))
            for channels, shapes in zip((576, 1280, *_EXTRA_CHANNELS), spec.anchors, strict=True)
        )

    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        return self.pyramid(pixels, lambda _, features: features)

    def pyramid(self, features: Tensor, after_layer: Callable[[str, Tensor], Tensor]) -> list[Tensor]:
        maps = []
        for number, layer in self.backbone.items():
            if number == _TAPPED_LAYER:
                assert isinstance(layer, InvertedResidual)
                maps.append(layer.expand(features))
                features = layer.contract(maps[-1])
            else:
                features = layer(features)
            features = after_layer(number, features)
        maps.append(features)
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        return maps

    def load_pretrained(self) -> set[str]:
        return load_timm_backbone(self.backbone, IMAGENET_WEIGHTS)
