"""Operations that train slowly on a CPU, worked out from others that PyTorch has fast kernels for."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

_BITS_OF_SIX = 0x40C0


class ReLU6(nn.ReLU6):
    def forward(self, features: Tensor) -> Tensor:
        on_bits = features.is_cpu and features.dtype == torch.bfloat16
        return _ClampBits.apply(features) if on_bits else super().forward(features)


class _ClampBits(torch.autograd.Function):
    """On a CPU, PyTorch clamps bf16 by way of FP32 and a copy. Read as integers, its bits clamp to the same result."""

    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        features.view(torch.int16).clamp_(0, _BITS_OF_SIX)
        context.mark_dirty(features)
        context.save_for_backward(features)
        return features

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.hardtanh_backward(gradient, *context.saved_tensors, 0, 6)


def convolve(conv: nn.Conv2d, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """What `conv` would give with this weight and bias."""
    kernel, stride = conv.kernel_size[0], conv.stride[0]
    is_depthwise = conv.groups == conv.in_channels == conv.out_channels and conv.padding[0] == kernel // 2
    if is_depthwise and kernel in (3, 5) and stride in (1, 2) and conv.training and features.is_cpu:
        bias = None if bias is None else bias.to(features.dtype)
        return _Depthwise.apply(features, weight.to(features.dtype), bias, stride)
    return functional.conv2d(features, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups)


class _Depthwise(torch.autograd.Function):
    """oneDNN's gradients are up to 100 times slower than its forward pass with a stride, or a kernel of 5."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor | None, stride: int) -> Tensor:
        context.save_for_backward(features, weight)
        context.stride = stride
        return functional.conv2d(features, weight, bias, stride, weight.shape[2] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        features, weight = context.saved_tensors
        for_features, for_weight, for_bias, _ = context.needs_input_grad
        return (
            _features_gradient(gradient, features, weight, context.stride) if for_features else None,
            _weight_gradient(gradient, features, weight.shape[2], context.stride) if for_weight else None,
            gradient.sum((0, 2, 3)) if for_bias else None,
            None,
        )


def _features_gradient(gradient: Tensor, features: Tensor, weight: Tensor, stride: int) -> Tensor:
    if stride > 1:
        spread = torch.zeros_like(features)
        spread[..., ::stride, ::stride] = gradient
        gradient = spread
    return functional.conv2d(gradient, weight.flip(2, 3), padding=weight.shape[2] // 2, groups=len(weight))


def _weight_gradient(gradient: Tensor, features: Tensor, kernel: int, stride: int) -> Tensor:
    """The fast kernel takes three columns. Each outer column of five is the middle one for a shifted gradient."""

    def three_columns(of: Tensor) -> Tensor:
        channels = features.shape[1]
        return conv2d_weight(features, (channels, 1, kernel, 3), of, stride, (kernel // 2, 1), groups=channels)

    if kernel == 3:
        return three_columns(gradient)
    shift = 2 // stride
    padded = functional.pad(gradient, (shift, shift))
    left, right = three_columns(padded[..., 2 * shift :]), three_columns(padded[..., : -2 * shift])
    return torch.cat([left[..., 1:2], three_columns(gradient), right[..., 1:2]], 3)
