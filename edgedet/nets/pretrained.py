"""ImageNet weights from timm, copied into our own layers."""

import torch
from torch import nn

from edgedet.errors import EdgedetError
from edgedet.nets.blocks import PIXEL_SCALE, ConvNorm


@torch.no_grad()
def load_timm_backbone(backbone: nn.Module, name: str) -> set[str]:
    """Fill `backbone`, whose convolutions come in the same order as timm's, and name the tensors set."""
    import timm

    try:
        source = timm.create_model(name, pretrained=True, num_classes=0)
    except (OSError, RuntimeError) as error:
        raise EdgedetError(
            f"Cannot download the ImageNet weights timm/{name} from huggingface.co: {error}\n"
            "Connect once, or start from a checkpoint with --init."
        ) from error
    convs = [module for module in source.modules() if isinstance(module, nn.Conv2d)]
    norms = [module for module in source.modules() if isinstance(module, nn.BatchNorm2d)]
    blocks = [module for module in backbone.modules() if isinstance(module, ConvNorm)]
    for block, conv, norm in zip(blocks, convs, norms, strict=True):
        block.conv.load_state_dict(conv.state_dict())
        block.norm.load_state_dict(norm.state_dict())
    config = timm.data.resolve_model_data_config(source)
    _absorb_normalisation(blocks[0], config["mean"], config["std"])
    return {f"backbone.{key}" for key in backbone.state_dict()}


def _absorb_normalisation(stem: ConvNorm, rgb_mean: tuple[float, ...], rgb_std: tuple[float, ...]) -> None:
    """Make a stem that learnt on normalised RGB give the same outputs on raw BGR pixels."""
    mean, std = (torch.tensor(values).reshape(1, 3, 1, 1) * 255 for values in (rgb_mean, rgb_std))
    per_level = stem.conv.weight / std
    assert stem.norm.running_mean is not None
    stem.norm.running_mean += (per_level * mean).sum((1, 2, 3))
    stem.conv.weight.copy_(per_level.flip(1) / PIXEL_SCALE)
