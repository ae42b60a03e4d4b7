"""Moving weights between networks and checkpoints."""

import re

import torch

from edgedet.checkpoint import Checkpoint
from edgedet.errors import EdgedetError
from edgedet.nets.backbones import UniversalBottleneck
from edgedet.nets.blocks import ConvNorm
from edgedet.nets.network import Network
from edgedet.nets.registry import create_network
from edgedet.spec import ModelSpec


def to_checkpoint(network: Network) -> Checkpoint:
    tensors = {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}
    return Checkpoint(network.spec, tensors, network.spec.architecture)


def from_checkpoint(checkpoint: Checkpoint) -> Network:
    network = create_network(checkpoint.spec)
    if misfits := (set(network.state_dict()) | set(checkpoint.tensors)) - load_fitting(network, checkpoint):
        raise EdgedetError(
            f"{checkpoint.source} does not fit its architecture, {checkpoint.spec.architecture}: {len(misfits)} "
            f"tensors are missing, unknown or of the wrong shape, such as {min(misfits)}. Use another checkpoint."
        )
    return network


def untrained_network(spec: ModelSpec) -> Network:
    """Seeded weights that keep activations at a steady size, so that checks and calibration see real signals."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = create_network(spec)
        for block in network.modules():
            if isinstance(block, ConvNorm):
                linear = isinstance(block.activation, torch.nn.Identity)
                torch.nn.init.kaiming_normal_(block.conv.weight, nonlinearity="linear" if linear else "relu")
            elif isinstance(block, UniversalBottleneck) and block.has_skip:
                # With no ReLU6 to cap them, the sums would grow until every cell held a confident box.
                torch.nn.init.constant_(block.project.norm.weight, 0.1)
    return network


def load_fitting(network: Network, checkpoint: Checkpoint) -> set[str]:
    """Load each block whose tensors all have the right names and shapes, and name those tensors."""
    wanted = network.state_dict()
    misfits = {
        _block(name)
        for name, t in wanted.items()
        if name not in checkpoint.tensors or checkpoint.tensors[name].shape != t.shape
    }
    fitting = {name: torch.from_numpy(checkpoint.tensors[name]) for name in wanted if _block(name) not in misfits}
    network.load_state_dict(fitting, strict=False)
    return set(fitting)


def _block(tensor_name: str) -> str:
    """A norm's statistics mean nothing without the convolution before it."""
    return re.sub(r"(\.(conv|norm))?\.\w+$", "", tensor_name)
