"""Where training runs, in which precision, and beside which other processes."""

import ctypes
import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import psutil
import torch
from torch import distributed
from torch.utils.data import DataLoader, Dataset

from edgedet.errors import EdgedetError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_MOST_CACHE_BYTES = 2**31
_CORE_SPEED, _BF16_CORE_SPEED, _GPU_SPEED = 1e10, 2.5e10, 5e11
_LONGEST_WAIT = timedelta(days=1)  # the other processes wait while the first computes a teacher's features


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    rank: int = 0
    processes: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def loader_workers(self) -> int:
        """How many processes prepare batches. None on a CPU, where one would take a core from the network."""
        neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(12, (os.cpu_count() or 1) // neighbours) if self.is_gpu else 0

    @property
    def image_cache_bytes(self) -> int:
        """The memory for decoded images. Loader workers get none, because each would fill a cache of its own."""
        affordable = min(_MOST_CACHE_BYTES, psutil.virtual_memory().available // 4)
        return 0 if self.loader_workers else affordable // self.processes

    @property
    def macs_per_second(self) -> float:
        """A rough training speed: images a second, times the Multiply-Adds of one image's forward pass."""
        if self.is_gpu:
            return _GPU_SPEED
        return torch.get_num_threads() * (_BF16_CORE_SPEED if self.dtype == torch.bfloat16 else _CORE_SPEED)

    def loader(self, batches: Dataset, keys: Iterable) -> DataLoader:
        """The batch for each key, prepared ahead by the loader workers."""
        # Python 3.14 no longer forks by default. Its workers would run the user's script again, and copy the labels.
        forks = self.loader_workers and sys.platform == "linux"
        return DataLoader(
            batches,
            batch_size=None,
            sampler=keys,
            num_workers=self.loader_workers,
            pin_memory=self.is_gpu,
            multiprocessing_context="fork" if forks else None,
        )

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def largest(self, *values: float) -> list[float]:
        """Each value's maximum over the processes, so that all of them take the same decisions."""
        if self.processes == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.is_gpu else f"CPU, {torch.get_num_threads()} threads"
        together = f", {self.processes} processes" if self.processes > 1 else ""
        return f"{name}, {str(self.dtype).removeprefix('torch.')}{together}"


def is_leading_process() -> bool:
    """Whether this process writes the run's files. Under torchrun, only the first one does."""
    return int(os.environ.get("WORLD_SIZE", 1)) == 1 or int(os.environ.get("RANK", 0)) == 0


@contextmanager
def training_hardware(device: str | None) -> Iterator[Hardware]:
    """The best device present unless one is named; under torchrun, this process's share of it."""
    if device not in (None, "cpu", "cuda"):
        raise EdgedetError(f"Training runs on --device cpu or cuda, not '{device}'.")
    if device == "cuda" and not torch.cuda.is_available():
        raise EdgedetError("PyTorch sees no CUDA GPU here. Check the driver, or train with --device cpu.")
    if device != "cpu" and torch.cuda.is_available():
        describe_support()
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(chosen)
        torch.backends.cudnn.benchmark = True
        dtype = gpu_dtype(torch.cuda.get_device_capability(chosen)[0])
    else:
        chosen = torch.device("cpu")
        dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        _keep_freed_memory()
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Hardware(chosen, dtype)
        return
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo", timeout=_LONGEST_WAIT)
    try:
        yield Hardware(chosen, dtype, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def describe_support() -> str:
    """Say where PyTorch will train. Raises EdgedetError if this build cannot use the GPU."""
    if not torch.cuda.is_available():
        return f"PyTorch {torch.__version__}, on the CPU"
    name, major = torch.cuda.get_device_name(), torch.cuda.get_device_capability()[0]
    if major < min(int(re.sub(r"\D", "", arch)) // 10 for arch in torch.cuda.get_arch_list()):
        raise EdgedetError(
            f"This build of PyTorch has no kernels for the {name}. Use --device cpu, or install one for CUDA 12.6: "
            'pip install --force-reinstall "torch<2.15" torchvision --index-url https://download.pytorch.org/whl/cu126'
        )
    return f"PyTorch {torch.__version__}, on the {name}"


def gpu_dtype(compute_major: int) -> torch.dtype:
    """The type to train in. Half precision only pays from Volta on; a GTX 1080 Ti is 64 times slower in it."""
    return torch.bfloat16 if compute_major >= 8 else torch.float16 if compute_major == 7 else torch.float32


def _keep_freed_memory() -> None:
    """Tell glibc to keep freed memory. Otherwise each step pays to get the pages of its large tensors again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
