"""Feature distillation: a student network whose inner layers also learn a teacher's features.

A network soon overfits a few thousand boxes, whereas a teacher gives a target for every cell of every image.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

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
        widths = self._widths() if layer_weights else []
        self.projections = nn.ModuleList(nn.Conv2d(width, COMPONENTS, 1) for width in widths)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Logits, offsets, and each layer's prediction of the teacher's features."""
        with self._capturing() as captured:
            logits, offsets = self.network(pixels)
        predictions = [
            projection(captured[name]) for name, projection in zip(self.layer_weights, self.projections, strict=True)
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

    @contextmanager
    def _capturing(self) -> Iterator[dict[str, Tensor]]:
        captured: dict[str, Tensor] = {}
        with ExitStack() as hooks:
            for name, layer in self.network.named_modules():
                if name in self.layer_weights:
                    hook = layer.register_forward_hook(lambda _, __, output, name=name: captured.update({name: output}))
                    hooks.enter_context(hook)
            yield captured

    def _widths(self) -> list[int]:
        width, height = self.network.spec.input_wh
        grids = [(math.ceil(height / stride), math.ceil(width / stride)) for stride in (STRIDE, 2 * STRIDE)]
        with self._capturing() as captured, torch.no_grad():
            self.network.eval().feature_maps(self.network.anchors.new_zeros(1, 3, height, width))
        for name in self.layer_weights:
            if name not in captured or captured[name].shape[2:] not in grids:
                raise EdgedetError(
                    f"The recipe's teacher cannot teach {name}: {self.network.spec.architecture} has no such layer "
                    f"at stride {STRIDE} or {2 * STRIDE}."
                )
        return [captured[name].shape[1] for name in self.layer_weights]
