"""Runs a network in eager PyTorch, in FP32. Training and export use it; for detection it is the slowest backend."""

from typing import TYPE_CHECKING

import numpy as np

from edgedet.backends.base import Backend, Candidates, Runner, Tensors
from edgedet.backends.selection import Selection
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError, require_extra
from edgedet.spec import INPUT, OUTPUTS

if TYPE_CHECKING:
    from edgedet.checkpoint import Checkpoint
    from edgedet.nets.network import Network


class TorchBackend(Backend):
    name = "pytorch"
    devices = ("gpu", "cpu")
    runs_checkpoints = True

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        require_extra("train", "--backend pytorch")
        import torch

        if target.device != "cpu" and not torch.cuda.is_available():
            raise EdgedetError(
                "PyTorch sees no CUDA GPU here: it may be a CPU build. See `edgedet doctor`, or use --device cpu."
            )

    def open(self, engine: "Checkpoint") -> Runner:
        from edgedet.nets.weights import from_checkpoint

        return TorchRunner(from_checkpoint(engine).to("cpu" if self.target.device == "cpu" else "cuda"))


class TorchRunner(Runner):
    """Runs the network on the device that its weights are on."""

    name = "pytorch"
    caps_candidates = False

    def __init__(self, network: "Network", batch: int = 1) -> None:
        import torch

        from edgedet.nets.deployed import Deployed

        self.spec, self.version, self._torch = network.spec.replace(batch=batch), str(torch.__version__), torch
        self._network, self._deployed = network, Deployed(network).eval()
        self._device, self._selection = network.anchors.device, Selection(network.spec, network.anchors.cpu().numpy())
        self.gpu = torch.cuda.get_device_name(self._device) if self._device.type == "cuda" else None
        self._events = [torch.cuda.Event(enable_timing=True) for _ in range(2 if self.gpu else 0)]

    def execute(self, inputs: Tensors) -> Tensors:
        return dict(zip(OUTPUTS, self._run(inputs[INPUT], whole=True), strict=True))

    def run_batch(self, pixels: np.ndarray, min_score: float = 0) -> list[Candidates]:
        return self.candidates(pixels, min_score)  # a short batch needs no padding

    def candidates(self, pixels: np.ndarray, min_score: float) -> list[Candidates]:
        outputs = zip(*self._run(pixels, whole=False), strict=True)
        return [self._selection(each, min_score) for each in outputs]

    def _run(self, pixels: np.ndarray, *, whole: bool) -> list[np.ndarray]:
        for began in self._events[:1]:
            began.record()
        with self._torch.no_grad():
            image = self._torch.from_numpy(pixels).to(self._device)
            if whole:
                outputs = self._deployed(image)
            else:
                logits, offsets = self._network(image.float().permute(0, 3, 1, 2))
                outputs = self._network.scores(logits), offsets
        arrays = [output.cpu().numpy() for output in outputs]
        for ended in self._events[1:]:
            ended.record()
        return arrays

    def last_gpu_ms(self) -> float | None:
        if not self._events:
            return None
        self._events[1].synchronize()
        return self._events[0].elapsed_time(self._events[1])
