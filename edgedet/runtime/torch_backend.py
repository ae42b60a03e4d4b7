"""Runs a network in PyTorch, in FP32, on the device its weights are on."""

import torch

from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import INPUT, OUTPUTS
from edgedet.nets.deployed import Deployed
from edgedet.nets.network import Network
from edgedet.runtime.backend import Backend, Tensors


def torch_device(on_gpu: bool | None) -> str:
    if on_gpu and not torch.cuda.is_available():
        raise EdgedetError(
            "PyTorch sees no CUDA GPU here: it may be a CPU build. See `edgedet doctor`, or use --device cpu."
        )
    return "cuda" if on_gpu is not False and torch.cuda.is_available() else "cpu"


class TorchBackend(Backend):
    name = "pytorch"
    version = str(torch.__version__)

    def __init__(self, network: Network) -> None:
        self.spec = network.spec
        self._module = Deployed(network).eval()
        self._device = network.anchors.device
        self._events = None
        if self._device.type == "cuda":
            self.gpu = torch.cuda.get_device_name(self._device)
            self._events = (torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True))

    @torch.no_grad()
    def execute(self, inputs: Tensors) -> Tensors:
        if self._events:
            self._events[0].record()
        outputs = [output.cpu().numpy() for output in self._module(torch.from_numpy(inputs[INPUT]).to(self._device))]
        if self._events:
            self._events[1].record()
        return dict(zip(OUTPUTS, outputs, strict=True))

    def last_gpu_ms(self) -> float | None:
        if not self._events:
            return None
        self._events[1].synchronize()
        return self._events[0].elapsed_time(self._events[1])
