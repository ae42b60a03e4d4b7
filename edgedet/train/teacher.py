"""A large model's features for every patch of every training image, worked out once and kept on disk."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from edgedet.data.dataset import Sample
from edgedet.errors import EdgedetError
from edgedet.files import drafting
from edgedet.train.hardware import Hardware
from edgedet.train.reading import BLANK, read_reduced_or_warn
from edgedet.train.recipe import Teacher
from edgedet.train.teacher_targets import COMPONENTS

log = logging.getLogger(__name__)

_IMAGES_AT_ONCE = {"cpu": 4, "cuda": 128}
_IMAGES_FOR_COMPONENTS = 200


@torch.no_grad()
def write_teacher_features(settings: Teacher, samples: Sequence[Sample], path: Path, hardware: Hardware) -> None:
    """Write the teacher's features of each sample to `path`, in FP16, reduced to their principal components."""
    teacher = _load(settings.model).eval().to(hardware.device, hardware.dtype)
    if not hardware.is_gpu and hardware.dtype == torch.bfloat16:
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
    mean, spread = (255 * torch.tensor(teacher.pretrained_cfg[key], device=hardware.device) for key in ("mean", "std"))
    at_once = _IMAGES_AT_ONCE[hardware.device.type]

    def read(sample: Sample) -> np.ndarray:
        reduced = read_reduced_or_warn(sample, size_wh)
        return cv2.resize(reduced.bgr if reduced else BLANK, size_wh, interpolation=cv2.INTER_AREA)

    with ThreadPoolExecutor(max(1, hardware.loader_workers)) as threads:
        for first in range(0, len(samples), at_once):
            bgr = torch.from_numpy(np.stack(list(threads.map(read, samples[first : first + at_once]))))
            pixels = ((bgr.to(hardware.device).flip(3) - mean) / spread).permute(0, 3, 1, 2).to(hardware.dtype)
            yield teacher.forward_features(pixels)[:, teacher.num_prefix_tokens :].float().unflatten(1, grid[::-1])
