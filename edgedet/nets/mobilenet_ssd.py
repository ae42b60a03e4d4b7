"""MobileNet-SSD; with feature reuse switched on it is mobile-FRD-CNN (Li et al., 2019, Tables 1 and 8)."""

from torch import Tensor, nn

from edgedet.nets.blocks import ConvNorm, depthwise
from edgedet.nets.heads import AnchorHead
from edgedet.nets.network import Network
from edgedet.nets.pretrained import load_timm_backbone
from edgedet.nets.registry import register
from edgedet.nets.reuse import MakeUnit, ReusingChain, complete
from edgedet.spec import ModelSpec

# Output channels and stride of layers 2 to 14. Table 1 ends at layer 12.
_UNITS = ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1))
_BYPASSED = ("4", "6")
_CONCATENATES = complete("7", "8", "9", "10", "11")
_TAPS = ("12", "14")
_EXTRA_CHANNELS = (512, 256, 256, 128)


def _mobile_unit(outputs: int, stride: int) -> MakeUnit:
    return lambda inputs: (nn.Sequential(depthwise(inputs, stride), ConvNorm(inputs, outputs)), outputs)


@register("mobilenet-ssd")
class MobileNetSSD(Network):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        units: dict[str, MakeUnit] = {"1": lambda inputs: (ConvNorm(inputs, 32, 3, 2, reads_pixels=True), 32)}
        units |= {str(number): _mobile_unit(*unit) for number, unit in enumerate(_UNITS, 2)}
        self.backbone = ReusingChain(self, units, _BYPASSED, _CONCATENATES)
        self.extras = nn.ModuleList(
            nn.Sequential(ConvNorm(inputs, outputs // 2), ConvNorm(outputs // 2, outputs, 3, 2))
            for inputs, outputs in zip((1024, *_EXTRA_CHANNELS), _EXTRA_CHANNELS, strict=False)
        )
        self.heads = nn.ModuleList(
            AnchorHead(channels, len(shapes), len(spec.classes))
            for channels, shapes in zip((512, 1024, *_EXTRA_CHANNELS), spec.anchors, strict=True)
        )

    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        maps = self.backbone(pixels, _TAPS)
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        return maps

    def load_pretrained(self) -> set[str]:
        # As in the paper, mobile-FRD's layers from the first concatenation on stay random.
        return load_timm_backbone(self.backbone, "mobilenetv1_100.ra4_e3600_r224_in1k")
