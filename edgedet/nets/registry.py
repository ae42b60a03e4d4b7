"""Builds a network from its spec."""

from collections.abc import Callable
from importlib import import_module
from typing import TypeVar

from edgedet import catalog
from edgedet.nets.network import Network
from edgedet.spec import ModelSpec

NetworkType = TypeVar("NetworkType", bound=type[Network])

_MODULES = ("dualnet", "fire", "mobilenet_ssd", "mobilenetv2_ssd", "pyramid")
_FAMILIES: dict[str, type[Network]] = {}


def register(family: str) -> Callable[[NetworkType], NetworkType]:
    def add(network_type: NetworkType) -> NetworkType:
        if family in _FAMILIES:
            raise ValueError(f"The family '{family}' is registered twice.")
        _FAMILIES[family] = network_type
        return network_type

    return add


def create_network(spec: ModelSpec) -> Network:
    """A network with random weights, in eval mode."""
    for module in _MODULES:
        import_module(f"edgedet.nets.{module}")
    network = _FAMILIES[catalog.architecture(spec.architecture)["family"]](spec)
    network.place_anchors()
    return network
