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
            by_shape: dict[torch.Size, list[Tensor]] = {}
            for weight in group["params"] if group["orthogonal"] else ():
                by_shape.setdefault(weight.shape, []).append(weight)
            for weights in by_shape.values():  # together, since each is too small to keep the cores busy
                updates = orthogonalised(torch.stack([self._direction(each) for each in weights]).to(self._dtype))
                rate = group["lr"] * _ADAM_STEP_SIZE * math.sqrt(max(updates.shape[1:]))
                for weight, update in zip(weights, updates.float(), strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.reshape(weight.shape), alpha=rate)
                    weight.grad = None  # so that AdamW passes over it
        return super().step(closure)

    def _direction(self, weight: Tensor) -> Tensor:
        """Update the weight's momentum, and give Nesterov's direction as a matrix."""
        assert weight.grad is not None
        state = self.state[weight]
        if not state:  # AdamW expects a step when it loads a state
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices, with each singular value moved to about 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    first, third, fifth = _NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, gram.baddbmm(gram, gram, beta=third, alpha=fifth), matrices, beta=first)
    return matrices
