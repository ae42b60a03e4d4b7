import pytest
import torch

from edgedet.nets.cpu_kernels import ReLU6, convolve


def test_the_quick_relu6_is_torchs_for_every_finite_bf16():
    values = torch.arange(-(2**15), 2**15, dtype=torch.int32).short().view(torch.bfloat16)
    ours, theirs = (values[values.isfinite()].clone().requires_grad_() for _ in range(2))
    results = ReLU6(inplace=True)(ours.clone()), torch.nn.functional.relu6(theirs)
    for result in results:
        result.sum().backward()
    assert torch.equal(*results) and torch.equal(ours.grad, theirs.grad)


@pytest.mark.parametrize("kernel", [3, 5])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("sides", [(8, 10), (7, 9), (2, 3), (1, 1)])
def test_a_depthwise_convolution_has_torchs_gradients(kernel, stride, sides):
    torch.manual_seed(0)
    conv = torch.nn.Conv2d(8, 8, kernel, stride, kernel // 2, groups=8)
    features = torch.randn(2, *sides, 8).permute(0, 3, 1, 2).requires_grad_()
    ours, theirs = convolve(conv, features, conv.weight, conv.bias), conv(features)
    gradient, inputs = torch.randn_like(theirs), (features, conv.weight, conv.bias)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, gradient) for each in (ours, theirs)))
