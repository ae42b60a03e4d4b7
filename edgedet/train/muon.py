"""The Muon optimiser (Jordan et al., 2024), which learns more from each batch than AdamW does."""

import math
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAM_STEP_SIZE = 0.2
"""The usual root mean square of AdamW's update. Matching it lets both optimisers take the same learning rate."""


class Muon(torch.optim.AdamW):
    """Gives the groups marked `orthogonal` an orthogonalised momentum as their update, and the others AdamW's.

    PyTorch's own Muon takes no convolution weights, and always computes in bf16, which most CPUs lack.
    """

    def __init__(self, groups: list[dict[str, Any]], *, in_bf16: bool = False, **settings: Any) -> None:
        # Fused, AdamW would be left to skip a bad FP16 step by itself, which Muon's part cannot do.
        super().__init__(groups, foreach=True, **settings)
        self._dtype = torch.bfloat16 if in_bf16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"] if group["orthogonal"] else ():
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                self.state[weight].setdefault("step", torch.zeros(()))  # AdamW expects one when it loads a state
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).flatten(1).to(self._dtype))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                rate = group["lr"] * _ADAM_STEP_SIZE * math.sqrt(max(update.shape))
                weight.sub_(update.reshape(weight.shape), alpha=rate)
                weight.grad = None  # so that AdamW passes over it
        return super().step(closure)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with each of its singular values moved to about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    first, third, fifth = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix
