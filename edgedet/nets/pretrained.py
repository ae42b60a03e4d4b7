"""ImageNet weights from timm, copied into our own layers."""

import torch
from torch import nn

from edgedet.errors import EdgedetError
from edgedet.nets.blocks import PIXEL_SCALE, ConvNorm


@torch.no_grad()
def load_timm_backbone(backbone: nn.Module, name: str) -> set[str]:
    """Copy timm's weights into `backbone`, in order, for as long as they fit. Returns the names of the tensors set.

    Raises EdgedetError if they cannot be downloaded.
    """
    import timm

    try:
        source = timm.create_model(name, pretrained=True, num_classes=0)
    except (OSError, RuntimeError) as error:
        raise EdgedetError(
            f"Cannot download the ImageNet weights timm/{name} from huggingface.co ({type(error).__name__}). Connect "
            "and try again, or start from shipped weights, which `edgedet models` lists. To train from random "
            "weights, put `pretrained: false` in a recipe."
        ) from error
    convs = [module for module in source.modules() if isinstance(module, nn.Conv2d)]
    norms = [module for module in source.modules() if isinstance(module, nn.BatchNorm2d)]
    blocks = {
        path: module for path, module in backbone.named_modules(prefix="backbone") if isinstance(module, ConvNorm)
    }
    loaded: set[str] = set()
    for (path, block), conv, norm in zip(blocks.items(), convs, norms, strict=False):
        if block.conv.weight.shape != conv.weight.shape:
            break
        block.conv.load_state_dict(conv.state_dict())
        block.norm.load_state_dict(norm.state_dict())
        loaded.update(block.state_dict(prefix=f"{path}."))
    config = timm.data.resolve_model_data_config(source)
    _absorb_normalisation(next(iter(blocks.values())), config["mean"], config["std"])
    return loaded


def _absorb_normalisation(stem: ConvNorm, rgb_mean: tuple[float, ...], rgb_std: tuple[float, ...]) -> None:
    """Make a stem that learnt on normalised RGB give the same outputs on raw BGR pixels."""
    mean, std = (torch.tensor(values).reshape(1, 3, 1, 1) * 255 for values in (rgb_mean, rgb_std))
    per_level = stem.conv.weight / std
    assert stem.norm.running_mean is not None
    stem.norm.running_mean += (per_level * mean).sum((1, 2, 3))
    stem.conv.weight.copy_(per_level.flip(1) / PIXEL_SCALE)
