"""The network that a run starts from."""

import logging
from pathlib import Path

import torch

from edgedet import catalog
from edgedet.checkpoint import Checkpoint
from edgedet.errors import EdgedetError
from edgedet.nets.network import Network
from edgedet.nets.registry import create_network
from edgedet.nets.weights import load_fitting
from edgedet.sources import Form, locate
from edgedet.spec import ModelSpec

log = logging.getLogger(__name__)


def starting_point(model: str, init: str | Path | None) -> tuple[ModelSpec, Checkpoint | None]:
    """The architecture that `model` names, and the weights to start from, if any."""
    if locate(model).form is Form.ARCHITECTURE:
        return catalog.default_spec(model), _weights(init) if init else None
    checkpoint = _weights(model)
    return checkpoint.spec, _weights(init) if init else checkpoint


def starting_network(spec: ModelSpec, checkpoint: Checkpoint | None, seed: int) -> tuple[Network, set[str]]:
    """The network, and the names of the tensors that were loaded rather than drawn at random."""
    torch.manual_seed(seed)
    network = create_network(spec)
    if checkpoint is None:
        return network, network.load_pretrained()
    loaded = load_fitting(network, checkpoint)
    if not loaded:
        raise EdgedetError(
            f"No layer of {checkpoint.source} ({checkpoint.spec.architecture}) fits {spec.architecture}."
        )
    log.info("Took %d of %d tensors from %s.", len(loaded), len(network.state_dict()), checkpoint.source)
    return network, loaded


def _weights(model: str | Path) -> Checkpoint:
    source = locate(model)
    if source.form not in (Form.CHECKPOINT, Form.SHIPPED):
        raise EdgedetError(f"Training cannot start from {model}. Give a .safetensors checkpoint or shipped weights.")
    return Checkpoint.read(source.path)
