"""A network whose inner layers also learn a teacher's features.

A few thousand boxes are soon learnt by heart, whereas a teacher says something about every cell of every image.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgedet.errors import EdgedetError
from edgedet.nets.network import Network
from edgedet.train.lessons import PATCH_FEATURES, STRIDE


class Pupil(nn.Module):
    def __init__(self, network: Network, layer_weights: Mapping[str, float]) -> None:
        super().__init__()
        self.network, self.layer_weights = network, layer_weights
        widths = self._widths() if layer_weights else []
        self.readers = nn.ModuleList(nn.Conv2d(width, PATCH_FEATURES[2], 1) for width in widths)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Logits, offsets, and each layer's guess at the teacher's features."""
        with self._listening() as heard:
            logits, offsets = self.network(pixels)
        guesses = [reader(heard[name]) for name, reader in zip(self.layer_weights, self.readers, strict=True)]
        return logits, offsets, guesses

    def loss(self, guesses: list[Tensor], lessons: Tensor) -> Tensor:
        total = lessons.new_zeros(())
        for guess, weight in zip(guesses, self.layer_weights.values(), strict=True):
            # Like a padded stride-2 convolution, this centres cell i on cell 2i.
            wanted = lessons if guess.shape == lessons.shape else functional.avg_pool2d(lessons, 3, 2, 1)
            shown = wanted.any(1)
            unlike = 1 - functional.cosine_similarity(guess.float(), wanted)
            total = total + weight * (unlike * shown).sum() / shown.sum().clamp(min=1)
        return total

    @contextmanager
    def _listening(self) -> Iterator[dict[str, Tensor]]:
        heard: dict[str, Tensor] = {}
        with ExitStack() as hooks:
            for name, layer in self.network.named_modules():
                if name in self.layer_weights:
                    hook = layer.register_forward_hook(lambda _, __, output, name=name: heard.update({name: output}))
                    hooks.enter_context(hook)
            yield heard

    def _widths(self) -> list[int]:
        width, height = self.network.spec.input_wh
        grids = [(math.ceil(height / stride), math.ceil(width / stride)) for stride in (STRIDE, 2 * STRIDE)]
        with self._listening() as heard, torch.no_grad():
            self.network.eval().feature_maps(self.network.anchors.new_zeros(1, 3, height, width))
        for name in self.layer_weights:
            if name not in heard or heard[name].shape[2:] not in grids:
                raise EdgedetError(
                    f"The recipe's teacher cannot teach {name}: {self.network.spec.architecture} has no such layer "
                    f"at stride {STRIDE} or {2 * STRIDE}."
                )
        return [heard[name].shape[1] for name in self.layer_weights]
