import pytest
import torch

from edgedet.train.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_singular_values_come_near_one_and_directions_stay(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 300
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalised(matrix[None])[0] @ right.T, torch.eye(8), atol=0.35, rtol=0)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="PyTorch has its own Muon from 2.9")
def test_it_steps_as_pytorchs_muon_and_adamw_do():
    torch.manual_seed(0)
    ours = [torch.randn(6, 10, 1, 1), torch.randn(6)]
    theirs = [ours[0].flatten(1).clone(), ours[1].clone()]
    rates = {"lr": 0.1, "weight_decay": 0.1}
    optimisers = [
        Muon([{"params": [each], "orthogonal": each.ndim > 1} for each in ours], **rates),
        torch.optim.Muon(theirs[:1], momentum=0.9, adjust_lr_fn="match_rms_adamw", **rates),
        torch.optim.AdamW(theirs[1:], **rates),
    ]
    for _ in range(3):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.reshape(other.shape).clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close([each.squeeze() for each in ours], theirs, atol=4e-3, rtol=0)  # theirs is in bf16
