"""The backbones of the edgedet family, by their names in timm."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from edgedet.nets.blocks import ConvNorm
from edgedet.nets.mobilenetv2_ssd import IMAGENET_WEIGHTS, mobilenetv2_layers

# Output channels, expanded channels, first and middle depthwise kernels (0 for none) and stride of layers 6 to 17.
_V4_BOTTLENECKS = (
    (96, 192, 5, 5, 2),
    *[(96, 192, 0, 3, 1)] * 4,
    (96, 384, 3, 0, 1),
    (128, 576, 3, 3, 2),
    (128, 512, 5, 5, 1),
    (128, 512, 0, 5, 1),
    (128, 384, 0, 5, 1),
    *[(128, 512, 0, 3, 1)] * 2,
)


class Backbone(NamedTuple):
    layers: Callable[[], nn.ModuleDict]
    """Builds the layers, keyed by their numbers from 1."""
    last_layers: tuple[int, int, int]
    """The number of the last layer at strides 8, 16 and 32."""
    imagenet_weights: str


class UniversalBottleneck(nn.Module):
    """MobileNetV4's inverted bottleneck, in which either depthwise convolution is optional (Qin et al., 2024)."""

    def __init__(self, inputs: int, outputs: int, hidden: int, first: int, middle: int, stride: int) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, inputs, first, groups=inputs, activation=nn.Identity) if first else nn.Identity()
        self.expand = ConvNorm(inputs, hidden, activation=nn.ReLU)
        self.depthwise = (
            ConvNorm(hidden, hidden, middle, stride, groups=hidden, activation=nn.ReLU) if middle else nn.Identity()
        )
        self.project = ConvNorm(hidden, outputs, activation=nn.Identity)
        self.has_skip = stride == 1 and inputs == outputs
        self.outputs = outputs

    def forward(self, features: Tensor) -> Tensor:
        change = self.project(self.depthwise(self.expand(self.first(features))))
        return features + change if self.has_skip else change


def _mobilenetv4_small_layers() -> nn.ModuleDict:
    layers: list[ConvNorm | UniversalBottleneck] = [ConvNorm(3, 32, 3, 2, activation=nn.ReLU, reads_pixels=True)]
    for outputs, kernel, stride in ((32, 3, 2), (32, 1, 1), (96, 3, 2), (64, 1, 1)):
        layers.append(ConvNorm(layers[-1].outputs, outputs, kernel, stride, activation=nn.ReLU))
    for shape in _V4_BOTTLENECKS:
        layers.append(UniversalBottleneck(layers[-1].outputs, *shape))
    layers.append(ConvNorm(layers[-1].outputs, 960, activation=nn.ReLU))
    return nn.ModuleDict({str(number): layer for number, layer in enumerate(layers, 1)})


BACKBONES = {
    "mobilenetv2_100": Backbone(mobilenetv2_layers, (7, 14, 19), IMAGENET_WEIGHTS),
    "mobilenetv4_conv_small": Backbone(
        _mobilenetv4_small_layers, (5, 11, 18), "mobilenetv4_conv_small.e2400_r224_in1k"
    ),
}
