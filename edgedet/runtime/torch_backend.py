"""Runs a network in PyTorch, in FP32, on the device its weights are on."""

import numpy as np
import torch

from edgedet.nets.deployed import Deployed
from edgedet.nets.network import Network
from edgedet.runtime.backend import Backend
from edgedet.runtime.frame import Candidates


class TorchBackend(Backend):
    name = "pytorch"
    version = str(torch.__version__)

    def __init__(self, network: Network) -> None:
        self.spec = network.spec
        self._module = Deployed(network).eval()
        self._device = network.anchors.device
        self.device = self._device.type

    @torch.no_grad()
    def run(self, pixels: np.ndarray) -> Candidates:
        outputs = self._module(torch.from_numpy(pixels).to(self._device))
        return Candidates(*(output[0].cpu().numpy() for output in outputs))
