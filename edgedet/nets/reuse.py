"""The FRD paper's two kinds of feature reuse, over any chain of units: bypass and complete concatenation."""

from collections.abc import Callable, Collection, Mapping

import torch
from torch import Tensor, nn

from edgedet.nets.blocks import ConvNorm
from edgedet.nets.network import Network

MakeUnit = Callable[[int], tuple[nn.Module, int]]
"""Given its input channels, a unit and its output channels."""


class ReusingChain(nn.Module):
    """Runs its units in order, from BGR pixels.

    A unit in `bypassed` has its input added to its output (Equation 1). A unit in `concatenates` reads these earlier
    units' outputs beside its predecessor's: as they are (Equation 3), or halved by a 1x1 convolution (Equation 2).
    """

    def __init__(
        self,
        network: Network,
        units: Mapping[str, MakeUnit],
        bypassed: Collection[str],
        concatenates: Mapping[str, tuple[str, ...]],
    ) -> None:
        super().__init__()
        self.order = tuple(units)
        self.bypassed = bypassed if network.option("bypass") == "on" else ()
        self.concatenates = concatenates if network.option("concatenation") == "on" else {}
        self.reused = {name for earlier in self.concatenates.values() for name in earlier}
        reductions, offered, self.outputs = nn.ModuleDict(), dict[str, int](), 3
        for name, make in units.items():
            unit, self.outputs = make(self.outputs + sum(offered[each] for each in self.concatenates.get(name, ())))
            self.add_module(name, unit)
            offered[name] = self.outputs
            if name in self.reused and network.option("equation") == "2":
                offered[name] //= 2
                reductions[name] = ConvNorm(self.outputs, offered[name], activation=nn.ReLU)
        self.reductions = reductions

    def forward(self, features: Tensor, taps: Collection[str]) -> list[Tensor]:
        """The outputs of the units in `taps`."""
        earlier: dict[str, Tensor] = {}
        tapped = []
        for name in self.order:
            if name in self.concatenates:
                features = torch.cat([*(earlier[each] for each in self.concatenates[name]), features], 1)
            change = self.get_submodule(name)(features)
            features = features + change if name in self.bypassed else change
            if name in self.reused:
                earlier[name] = self.reductions[name](features) if name in self.reductions else features
            if name in taps:
                tapped.append(features)
        return tapped


def complete(*block: str) -> dict[str, tuple[str, ...]]:
    """Each unit of a block reads all those before it."""
    return {name: block[: place - 1] for place, name in enumerate(block) if place >= 2}
