"""A large model's features for every patch of every training image, worked out once and kept on disk."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from edgedet.data.dataset import Sample
from edgedet.errors import EdgedetError
from edgedet.files import drafting
from edgedet.train.batches import read_or_blank
from edgedet.train.hardware import Hardware
from edgedet.train.recipe import Teacher
from edgedet.train.teacher_targets import COMPONENTS

log = logging.getLogger(__name__)

_IMAGES_AT_ONCE = 4
_IMAGES_FOR_COMPONENTS = 200


@torch.no_grad()
def write_teacher_features(settings: Teacher, samples: Sequence[Sample], path: Path, hardware: Hardware) -> None:
    """Write the teacher's features of each sample to `path`, in FP16, reduced to their principal components."""
    teacher = _load(settings.model).eval().to(hardware.device, hardware.dtype)
    if hardware.device.type == "cpu" and hardware.dtype == torch.bfloat16:
        for block in teacher.blocks:  # PyTorch's fused kernel is slower there
            block.attn.fused_attn = False
    log.info("The teacher, %s, is computing the features of %d images.", settings.model, len(samples))
    some = samples[:: len(samples) // _IMAGES_FOR_COMPONENTS + 1]
    seen = torch.cat(list(_patches(teacher, settings.patches, some, hardware)))
    mean = seen.mean(0)  # of each place: a tenth of the variance only says where a patch is, which a crop hides
    basis = torch.linalg.eigh((seen - mean).flatten(0, 2).T.cov()).eigenvectors[:, -COMPONENTS:]
    with drafting(path) as file:
        for patches in _patches(teacher, settings.patches, samples, hardware):
            file.write(((patches - mean) @ basis).half().cpu().numpy().tobytes())


def _load(name: str) -> Any:
    import timm

    if not name.startswith("vit_") or not timm.is_model(name):
        raise EdgedetError(f"The recipe's teacher, {name}, is not one of timm's vit_ models.")
    try:
        return timm.create_model(name, pretrained=True, dynamic_img_size=True)
    except (OSError, RuntimeError) as error:
        raise EdgedetError(f"Cannot download the teacher timm/{name} from huggingface.co: {error}") from error


def _patches(teacher: Any, grid: tuple[int, int], samples: Sequence[Sample], hardware: Hardware) -> Iterator[Tensor]:
    patch = teacher.patch_embed.patch_size[0]
    size_wh = (patch * grid[0], patch * grid[1])
    mean, spread = (255 * np.array(teacher.pretrained_cfg[key]) for key in ("mean", "std"))
    for first in range(0, len(samples), _IMAGES_AT_ONCE):
        images = (read_or_blank(sample, size_wh) for sample in samples[first : first + _IMAGES_AT_ONCE])
        bgr = np.stack([cv2.resize(each, size_wh, interpolation=cv2.INTER_AREA) for each in images])
        pixels = torch.tensor((bgr[..., ::-1] - mean) / spread).permute(0, 3, 1, 2).to(hardware.device, hardware.dtype)
        yield teacher.forward_features(pixels)[:, teacher.num_prefix_tokens :].float().unflatten(1, grid[::-1])
