"""Feature distillation: a student network whose inner layers also learn a teacher's features.

A network soon overfits a few thousand boxes, whereas a teacher gives a target for every cell of every image.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgedet.errors import EdgedetError
from edgedet.nets.network import Network
from edgedet.train.teacher_targets import COMPONENTS, STRIDE


class Student(nn.Module):
    def __init__(self, network: Network, layer_weights: Mapping[str, float]) -> None:
        super().__init__()
        self.network, self.layer_weights = network, layer_weights
        self._outputs: dict[str, Tensor] = {}
        for name, layer in network.named_modules():
            if name in layer_weights:
                layer.register_forward_hook(partial(self._keep, name))
        widths = self._widths() if layer_weights else []
        self.projections = nn.ModuleList(nn.Conv2d(width, COMPONENTS, 1) for width in widths)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Logits, offsets, and each layer's prediction of the teacher's features."""
        logits, offsets = self.network(pixels)
        predictions = [
            projection(self._outputs.pop(name))
            for name, projection in zip(self.layer_weights, self.projections, strict=True)
        ]
        return logits, offsets, predictions

    def loss(self, predictions: list[Tensor], teacher_targets: Tensor) -> Tensor:
        """The distillation loss: the weighted cosine distance from the teacher's features."""
        total = teacher_targets.new_zeros(())
        for prediction, weight in zip(predictions, self.layer_weights.values(), strict=True):
            # Like a padded stride-2 convolution, this centres cell i on cell 2i.
            wanted = (
                teacher_targets
                if prediction.shape == teacher_targets.shape
                else functional.avg_pool2d(teacher_targets, 3, 2, 1)
            )
            shown = wanted.any(1)
            unlike = 1 - functional.cosine_similarity(prediction.float(), wanted)
            total = total + weight * (unlike * shown).sum() / shown.sum().clamp(min=1)
        return total

    def _keep(self, name: str, layer: nn.Module, inputs: Any, output: Tensor) -> None:
        self._outputs[name] = output

    def _widths(self) -> list[int]:
        width, height = self.network.spec.input_wh
        grids = [(math.ceil(height / stride), math.ceil(width / stride)) for stride in (STRIDE, 2 * STRIDE)]
        with torch.no_grad():
            self.network.eval().feature_maps(self.network.anchors.new_zeros(1, 3, height, width))
        for name in self.layer_weights:
            if name not in self._outputs or self._outputs[name].shape[2:] not in grids:
                raise EdgedetError(
                    f"The recipe's teacher cannot teach {name}: {self.network.spec.architecture} has no such layer "
                    f"at stride {STRIDE} or {2 * STRIDE}."
                )
        return [self._outputs.pop(name).shape[1] for name in self.layer_weights]
