"""Convolution blocks that the architectures share."""

import torch
from torch import Tensor, nn

from edgedet.nets.cpu_kernels import ReLU6, convolve

PIXEL_SCALE = 1 / 64


class ConvNorm(nn.Module):
    """Convolution, batch norm and activation. Outside training the norm is folded into the weights, as deployed."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        padded: bool = True,
        activation: type[nn.Module] = ReLU6,
        reads_pixels: bool = False,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 if padded else 0, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.activation = activation(inplace=True)
        # Scaling the weights instead of the image leaves no normalisation to run: the norm takes out the mean.
        self.reads_pixels = reads_pixels
        self.outputs = outputs

    def forward(self, features: Tensor) -> Tensor:
        weight = self.conv.weight * PIXEL_SCALE if self.reads_pixels else self.conv.weight
        if self.training:
            return self.activation(self.norm(convolve(self.conv, features, weight, None)))
        norm = self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight / torch.sqrt(norm.running_var + norm.eps)
        folded = weight * gain.reshape(-1, 1, 1, 1)
        return self.activation(convolve(self.conv, features, folded, norm.bias - norm.running_mean * gain))


def depthwise(channels: int, stride: int = 1) -> ConvNorm:
    return ConvNorm(channels, channels, 3, stride, groups=channels)


class InvertedResidual(nn.Module):
    """MobileNetV2's bottleneck, the "econv" of the DualNet paper (its Figure 3b)."""

    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int = 6) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.expand = ConvNorm(inputs, hidden) if expansion > 1 else nn.Identity()
        self.depthwise = depthwise(hidden, stride)
        self.project = ConvNorm(hidden, outputs, activation=nn.Identity)
        self.has_skip = stride == 1 and inputs == outputs
        self.outputs = outputs

    def forward(self, features: Tensor) -> Tensor:
        change = self.contract(self.expand(features))
        return features + change if self.has_skip else change

    def contract(self, expanded: Tensor) -> Tensor:
        return self.project(self.depthwise(expanded))
