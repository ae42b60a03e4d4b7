"""Fine-tunes edgedet-n while its backbone also learns DINOv2's patch features. It needs the `distil` extra.

    python benchmarks/distil.py run/best.safetensors --data VOC_DIR... --out distilled --minutes 22

A few thousand boxes are soon learnt by heart. A teacher's features say something about every cell of every image.
They are worked out once, for the plain images, and follow each image through its augmentation.
"""

import argparse
import copy
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from edgedet.checkpoint import Checkpoint
from edgedet.data import roles
from edgedet.data.dataset import Sample
from edgedet.data.images import read_image
from edgedet.data.reader import read_usable_dataset
from edgedet.nets.weights import from_checkpoint, to_checkpoint
from edgedet.train.augment import augment
from edgedet.train.batches import Batches, Targets
from edgedet.train.hardware import Hardware, training_hardware
from edgedet.train.learner import Learner
from edgedet.train.recipe import Augmentation, Recipe
from edgedet.train.validation import validate

TEACHER, PATCH, COLUMNS, ROWS = "facebook/dinov2-small", 14, 18, 14
COMPONENTS, WEIGHT, STRIDE = 128, 4, 16
RECIPE = Recipe(
    learning_rate=0.002,
    backbone_rate_scale=0.35,
    warmup_steps=100,
    freeze=("backbone.[1-7]",),
    augmentation=Augmentation(zoom=(0.55, 1.6), colour=0.4, mosaic=0.5),
    seed=1,
)


@torch.no_grad()
def teacher_features(samples: list[Sample], hardware: Hardware) -> Tensor:
    """(image, row, column, component), reduced by PCA."""
    teacher, parts = AutoModel.from_pretrained(TEACHER).to(hardware.dtype), []
    for first in range(0, len(samples), 8):
        rgb = [
            cv2.resize(read_image(each.image), (COLUMNS * PATCH, ROWS * PATCH), interpolation=cv2.INTER_AREA)[..., ::-1]
            for each in samples[first : first + 8]
        ]
        pixels = torch.tensor((np.stack(rgb) - (123.7, 116.3, 103.5)) / (58.4, 57.1, 57.4)).permute(0, 3, 1, 2)
        parts.append(teacher(pixels.to(hardware.dtype)).last_hidden_state[:, 1:])
    some = torch.cat(parts).flatten(0, 1)[::11].float()
    mean, basis = some.mean(0), torch.linalg.eigh(some.T.cov()).eigenvectors[:, -COMPONENTS:]
    return torch.cat([((part - mean) @ basis).half() for part in parts]).unflatten(1, (ROWS, COLUMNS))


def batch(source: Batches, number: int, features: Tensor) -> tuple[Tensor, Targets, Tensor]:
    """Each picture is augmented twice alike: itself, and a map of which source and patch each pixel shows."""
    rng, settings, size = np.random.default_rng([RECIPE.seed, number]), RECIPE.augmentation, source.spec.input_wh
    pictures, wanted = [], []
    for position in range(number * RECIPE.batch_size, (number + 1) * RECIPE.batch_size):
        indices = np.array(
            [source._index_at(position), *rng.integers(len(features), size=3 * (rng.random() < settings.mosaic))]
        )
        loaded, twin = list(map(source._load, indices)), copy.deepcopy(rng)
        pictures.append(augment(loaded, size, settings, rng))
        grids = (
            np.uint8(np.dstack([*np.indices((ROWS, COLUMNS)), np.full((ROWS, COLUMNS), slot)]))
            for slot in range(len(loaded))
        )
        maps = [
            each._replace(bgr=cv2.resize(grid, each.bgr.shape[1::-1], interpolation=cv2.INTER_NEAREST))
            for each, grid in zip(loaded, grids, strict=True)
        ]
        row, column, slot = np.int64(
            augment(maps, size, settings.replace(colour=0), twin).bgr[::STRIDE, ::STRIDE]
        ).transpose(2, 0, 1)
        shown = (slot < len(loaded)) & (row < ROWS) & (column < COLUMNS)  # the border is grey, which is none of these
        wanted.append(features[indices[slot * shown], row * shown, column * shown] * torch.from_numpy(shown)[..., None])
    targets = Targets(
        torch.from_numpy(np.repeat(np.arange(len(pictures)), [len(each.xyxy) for each in pictures])),
        torch.from_numpy(np.concatenate([each.xyxy for each in pictures])).float(),
        torch.from_numpy(np.concatenate([each.class_ids for each in pictures])),
    )
    return torch.from_numpy(np.stack([each.bgr for each in pictures])), targets, torch.stack(wanted).permute(0, 3, 1, 2)


def averaged(checkpoints: list[Checkpoint]) -> Checkpoint:
    last = checkpoints[-1]
    tensors = {
        name: np.asarray(np.mean([each.tensors[name] for each in checkpoints], axis=0), tensor.dtype)
        for name, tensor in last.tensors.items()
    }
    return Checkpoint(last.spec, tensors, last.source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--data", type=Path, nargs="+", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=22)
    arguments = parser.parse_args()
    training, validation = roles.training_and_validation([read_usable_dataset(path) for path in arguments.data])
    network, seen = from_checkpoint(Checkpoint.read(arguments.checkpoint)), {}
    with training_hardware("cpu") as hardware:
        features, source = teacher_features(training, hardware), Batches(training, network.spec, RECIPE)
        learner = Learner(network, set(network.state_dict()), RECIPE, hardware)
        readers = nn.ModuleDict(
            {name: nn.Conv2d(network.backbone[name].outputs, COMPONENTS, 1) for name in ("14", "19")}
        )
        learner.optimiser.add_param_group({"params": list(readers.parameters()), "rate_scale": 1, "weight_decay": 0})
        for name in readers:
            network.backbone[name].register_forward_hook(
                lambda _, __, out, name=name: seen.update({name: readers[name](out)})
            )
        detection_loss = learner._loss

        def with_imitation(*given: object) -> dict[str, Tensor]:
            coarse = functional.interpolate(seen["19"].float(), seen["14"].shape[2:], mode="bilinear")
            alike = functional.cosine_similarity(seen["14"].float() + coarse, wanted.float())
            return {**detection_loss(*given), "teacher": WEIGHT * (1 - alike[wanted.any(1)]).mean()}

        learner._loss, began, reported = with_imitation, time.monotonic(), 0
        while reported < 5:
            progress = min(1, (time.monotonic() - began) / (60 * arguments.minutes))
            images, targets, wanted = batch(source, learner.steps, features)
            readers.zero_grad()
            losses = learner.step(images, targets, progress)
            if 5 * progress >= reported + 1:
                reported += 1
                to_checkpoint(learner.averaged).write(arguments.out / f"{reported}.safetensors")
                epochs = learner.steps * RECIPE.batch_size / len(training)
                print(f"Epoch {epochs:.1f}", losses, validate(learner.averaged, validation), flush=True)
    late = [Checkpoint.read(arguments.out / f"{number}.safetensors") for number in (3, 4, 5)]
    averaged(late).write(arguments.out / "best.safetensors")


if __name__ == "__main__":
    main()
