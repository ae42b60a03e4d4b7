"""The network that a run starts from."""

import logging
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from edgedet import catalog
from edgedet.checkpoint import Checkpoint
from edgedet.data.dataset import class_places
from edgedet.errors import EdgedetError
from edgedet.nets.network import Network
from edgedet.nets.registry import create_network
from edgedet.nets.weights import load_fitting
from edgedet.sources import Form, locate
from edgedet.spec import ModelSpec

log = logging.getLogger(__name__)

_NAMES_SHOWN = 20
_CLASS_TENSORS = (".shared_weight", ".class_weight", ".class_bias")


def starting_point(model: str, init: str | Path | None) -> tuple[ModelSpec, Checkpoint | None]:
    """The architecture that `model` names, and the weights to start from, if any."""
    if locate(model).form is Form.ARCHITECTURE:
        return catalog.default_spec(model), _weights(init) if init else None
    checkpoint = _weights(model)
    return checkpoint.spec, _weights(init) if init else checkpoint


def starting_network(
    spec: ModelSpec, checkpoint: Checkpoint | None, seed: int, *, pretrained: bool = True
) -> tuple[Network, set[str]]:
    """The network, and the names of the tensors that were loaded rather than drawn at random."""
    torch.manual_seed(seed)
    network = create_network(spec)
    if checkpoint is None:
        return network, network.load_pretrained() if pretrained else set()
    layers = {_layer(name) for name in network.state_dict()}
    offered = {name: t for name, t in checkpoint.tensors.items() if not name.endswith(_CLASS_TENSORS)}
    loaded = load_fitting(network, Checkpoint(spec, offered | _class_tensors(network, checkpoint), checkpoint.source))
    fresh = {_layer(name) for name in network.state_dict() if name not in loaded}
    if fresh == layers:
        raise EdgedetError(
            f"No layer of {checkpoint.source} ({checkpoint.spec.architecture}) fits {spec.architecture}."
        )
    backbone = {layer for layer in layers if layer[0] == "backbone"}
    # Of another backbone only a layer or two fit, by chance, and the rest would be left random.
    if pretrained and len(backbone & fresh) > len(backbone) / 2 and (imagenet := network.load_pretrained()):
        log.warning(
            "The backbone of %s does not fit, so it starts from ImageNet weights.", Path(checkpoint.source).name
        )
        loaded, layers = loaded | imagenet, layers - backbone
    if fresh:
        log.info("Taken from %s: %s.", Path(checkpoint.source).name, _listed(layers - fresh) or "no whole layer")
        log.info("New, in whole or in part: %s.", _listed(fresh))
    if new_classes := [
        spec.classes[place] for place in np.flatnonzero(class_places(spec.classes, checkpoint.spec.classes) < 0)
    ]:
        more = f" and {len(new_classes) - _NAMES_SHOWN} more" if len(new_classes) > _NAMES_SHOWN else ""
        log.info("New classes: %s%s.", ", ".join(new_classes[:_NAMES_SHOWN]), more)
    return network, loaded


def _class_tensors(network: Network, checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """The heads' class weights, rearranged by class name."""
    places = np.append(class_places(network.spec.classes, checkpoint.spec.classes), len(checkpoint.spec.classes))
    arranged = {}
    for name in network.state_dict():
        if name.endswith(_CLASS_TENSORS) and name in checkpoint.tensors:
            axis = 0 if name.endswith("shared_weight") else 1
            learnt = np.moveaxis(checkpoint.tensors[name], axis, 0)
            # A new class starts as the average of the old ones, which already tells objects from background.
            rows = np.concatenate([learnt, learnt[:-1].mean(axis=0, keepdims=True)])[places]
            arranged[name] = np.ascontiguousarray(np.moveaxis(rows, 0, axis))
    return arranged


def _layer(tensor_name: str) -> tuple[str, str]:
    part, layer, *_ = tensor_name.split(".")
    return part, layer


def _listed(layers: set[tuple[str, str]]) -> str:
    in_order = sorted(layers, key=lambda layer: (layer[0], len(layer[1]), layer[1]))
    return "; ".join(
        f"{part} {', '.join(layer for _, layer in group)}" for part, group in groupby(in_order, lambda layer: layer[0])
    )


def _weights(model: str | Path) -> Checkpoint:
    source = locate(model)
    if source.form not in (Form.CHECKPOINT, Form.SHIPPED):
        raise EdgedetError(f"Training cannot start from {model}. Give a .safetensors checkpoint or shipped weights.")
    return Checkpoint.read(source.path)
