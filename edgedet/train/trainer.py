"""A network with its optimiser and averaged weights: one step of training, and all that a resume must restore."""

import copy
import math
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgedet.errors import EdgedetError
from edgedet.nets.network import Network
from edgedet.nets.registry import create_network
from edgedet.train.batches import Batch, Targets
from edgedet.train.hardware import Hardware
from edgedet.train.losses import choose_loss
from edgedet.train.muon import Muon
from edgedet.train.recipe import Recipe
from edgedet.train.student import Student

_MOST_BAD_STEPS = 10
_PROJECTIONS = "readers"
"""The name of the student's projections in a saved state."""


class Trainer:
    def __init__(self, network: Network, loaded: set[str], recipe: Recipe, hardware: Hardware) -> None:
        """Prepare `network` for training.

        `loaded` names the tensors that were not drawn at random; only those may be frozen or slowed down.
        """
        self.network, self.recipe, self.hardware = network.to(hardware.device), recipe, hardware
        self.averaged = copy.deepcopy(network).eval().requires_grad_(False)
        self._loss = choose_loss(network, recipe.loss)
        self.steps = 0
        self._bad_steps = 0
        self._anchors_wh = network.spec.input_wh
        self._student = Student(network, recipe.teacher.layers if recipe.teacher else {}).to(hardware.device)
        self.frozen = _freeze(network.train(), recipe.freeze, loaded)
        if taught := [name for name in self._student.layer_weights if not network.get_submodule(name).training]:
            raise EdgedetError(f"The recipe's teacher cannot teach {taught[0]}, which the recipe freezes.")
        self.optimiser = _optimiser(self._student, loaded, recipe, hardware)
        self.scaler = torch.amp.GradScaler(hardware.device.type, enabled=hardware.dtype == torch.float16)
        if recipe.compile and hardware.is_gpu:
            self._student.compile(dynamic=False)
        self._forward = nn.parallel.DistributedDataParallel(self._student) if hardware.processes > 1 else self._student
        averaged, still = self.averaged.state_dict(), tuple(f"{layer}." for layer in self.frozen)
        moving = {  # by address, so that weights which two layers share are averaged once
            live.data_ptr(): (averaged[name], live)
            for name, live in network.state_dict().items()
            if live.is_floating_point() and not name.startswith(still)
        }
        self._averages, self._live = map(list, zip(*moving.values(), strict=True))

    def step(self, batch: Batch, progress: float) -> dict[str, float]:
        """Learn from one batch; give its losses and the learning rate."""
        hardware, recipe = self.hardware, self.recipe
        rate = learning_rate(recipe, progress, self.steps)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["rate_scale"]
        torch.manual_seed(int(np.random.SeedSequence([recipe.seed, self.steps, hardware.rank]).generate_state(1)[0]))
        # The permuted view is channels-last, and every layer after it keeps that layout.
        pixels = batch.images.to(hardware.device, non_blocking=True).to(hardware.dtype).permute(0, 3, 1, 2)
        self._fit_anchors((pixels.shape[3], pixels.shape[2]))
        with hardware.autocast():
            logits, offsets, predictions = self._forward(pixels)
        targets = Targets(*(column.to(hardware.device, non_blocking=True) for column in batch.targets))
        losses = self._loss(self.network, logits.float(), offsets.float(), targets)
        if batch.teacher_targets is not None:
            losses["teacher"] = self._student.loss(predictions, batch.teacher_targets.to(hardware.device))
        self.optimiser.zero_grad()
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        self.scaler.unscale_(self.optimiser)
        if nn.utils.clip_grad_norm_(self._student.parameters(), recipe.clip_norm, foreach=True).isfinite():
            self.scaler.step(self.optimiser)
            self._bad_steps = 0
            torch._foreach_lerp_(self._averages, self._live, 1 / (1 + recipe.average_span * self.steps))
        else:
            self._skip_bad_step()
        self.scaler.update()
        self.steps += 1
        return {"learning_rate": rate, **{f"{name}_loss": loss.item() for name, loss in losses.items()}}

    def _fit_anchors(self, size_wh: tuple[int, int]) -> None:
        """Lay the anchors out for this input size, which crops and `small_start` change."""
        if size_wh != self._anchors_wh:
            with torch.random.fork_rng(devices=[]):
                resized = create_network(self.network.spec.replace(input_wh=size_wh))
            self.network.anchors, self._anchors_wh = resized.anchors.to(self.hardware.device), size_wh

    def _skip_bad_step(self) -> None:
        self._bad_steps += 1
        if self._bad_steps >= _MOST_BAD_STEPS:
            raise EdgedetError(
                f"The loss was NaN or infinite for {_MOST_BAD_STEPS} steps in a row, so training stopped at step "
                f"{self.steps}. The last good checkpoint is kept. Lower the recipe's learning_rate."
            )
        # The forward pass has already written its NaNs into the running statistics.
        for live, average in zip(self._live, self._averages, strict=True):
            live.copy_(torch.where(live.isfinite(), live, average))

    def state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The tensors and the counters that `restore` takes."""
        tensors = {f"live/{name}": tensor for name, tensor in self.network.state_dict().items()}
        tensors |= {f"averaged/{name}": tensor for name, tensor in self.averaged.state_dict().items()}
        tensors |= {f"{_PROJECTIONS}/{name}": tensor for name, tensor in self._student.projections.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
        arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors.items()}
        return arrays, {"steps": self.steps, "scaler": self.scaler.state_dict()}

    def restore(self, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for path, array in arrays.items():
            part, _, name = path.rpartition("/")
            parts.setdefault(part, {})[name] = torch.from_numpy(array)
        self.network.load_state_dict(parts.pop("live"))
        self.averaged.load_state_dict(parts.pop("averaged"))
        self._student.projections.load_state_dict(parts.pop(_PROJECTIONS, {}))
        moments = {int(part.removeprefix("optimiser/")): tensors for part, tensors in parts.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        if facts["scaler"]:
            self.scaler.load_state_dict(facts["scaler"])
        self.steps = facts["steps"]


def learning_rate(recipe: Recipe, progress: float, step: int) -> float:
    """The rate at this point of a run: a warm-up, and then a cosine or the recipe's drops."""
    warmed = min(1.0, (step + 1) / recipe.warmup_steps) if recipe.warmup_steps else 1.0
    if recipe.drops is None:
        return recipe.learning_rate * warmed * (1 + math.cos(math.pi * progress)) / 2
    # Under another budget than the recipe's, the drops keep their places in the run.
    return (
        recipe.learning_rate
        * warmed
        * math.prod(factor for at, factor in recipe.drops.items() if progress >= at / recipe.steps)
    )


def _freeze(network: Network, patterns: tuple[str, ...], loaded: set[str]) -> list[str]:
    frozen = []
    for name, module in network.named_modules():
        tensors = {f"{name}.{key}" for key in module.state_dict()}
        if any(fnmatchcase(name, pattern) for pattern in patterns) and tensors and tensors <= loaded:
            module.eval().requires_grad_(False)
            frozen.append(name)
    return frozen


def _optimiser(student: Student, loaded: set[str], recipe: Recipe, hardware: Hardware) -> torch.optim.Optimizer:
    grouped: dict[tuple[float, float, bool], list[Tensor]] = {}
    for name, parameter in (*student.network.named_parameters(), *student.projections.named_parameters()):
        if parameter.requires_grad:
            gentle = name in loaded and name.startswith("backbone.")
            decay = recipe.weight_decay if parameter.ndim > 2 else 0.0
            # Muon suits the weights that mix channels in hidden layers: not depthwise ones, nor the outputs.
            orthogonal = recipe.optimiser == "muon" and name.endswith("conv.weight") and parameter.shape[1] > 3
            rate_scale = recipe.backbone_rate_scale if gentle else 1.0
            grouped.setdefault((rate_scale, decay, orthogonal), []).append(parameter)
    groups = [
        {"params": params, "rate_scale": scale, "weight_decay": decay, "orthogonal": orthogonal}
        for (scale, decay, orthogonal), params in grouped.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9)
    if recipe.optimiser == "muon":
        return Muon(groups, in_bf16=hardware.dtype == torch.bfloat16)
    return torch.optim.AdamW(groups, fused=True)
