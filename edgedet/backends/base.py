"""What a backend offers: a `Backend` builds engines for one device, and a `Runner` runs one of them."""

import ctypes
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np

from edgedet.arguments import OnProgress
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError
from edgedet.spec import INPUT, OUTPUTS, Precision, Spec

if TYPE_CHECKING:
    from onnx import NodeProto

    from edgedet.devices.readings import Reading
    from edgedet.graph.cost import Cost
    from edgedet.graph.int8_layers import Layer, Ranges
    from edgedet.graph.onnx_file import OnnxGraph, OnnxModel

Tensors = Mapping[str, np.ndarray]
LargestWeight = Callable[["NodeProto", np.ndarray], int]
"""Given a convolution and its weights, the largest integer that a weight may become."""

_COUNTING = threading.Lock()
_runners: "weakref.WeakSet[Runner]" = weakref.WeakSet()


def _never_free_runners() -> None:
    """Keep a forked process from freeing its parent's runners. That would wait for threads that it does not have."""
    for runner in _runners:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(runner))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free_runners)


class Candidates(NamedTuple):
    """One image's boxes before NMS, best first, in input pixels."""

    xyxy: np.ndarray
    scores: np.ndarray
    class_ids: np.ndarray


class LayerTime(NamedTuple):
    name: str
    made_of: str
    """Text that names the ONNX nodes which were fused into it."""
    precision: str
    ms: float


class DeviceTimes(NamedTuple):
    """Times that the device measured itself, with one value for each run."""

    stages_ms: dict[str, np.ndarray]
    ms_between_runs: float
    """Less than their latency, if the copies for one run overlap the work of another."""
    readings: "list[Reading]"


class Runner(ABC):
    """A loaded engine. It may be called from several threads."""

    spec: Spec
    name: str
    """The library that runs the graph."""
    version: str
    gpu: str | None = None
    """The GPU's name; None on the CPU."""
    caps_candidates = True
    """Whether it gives at most the spec's number of candidates, however many objects an image holds."""
    skips_padding = False
    """Whether it uses the spec's `crops`."""
    streams = 1
    """How many calls it can run at once inside `parallel`."""
    in_parallel = 0
    """How many `parallel` blocks are open."""

    def __new__(cls, *_: Any, **__: Any) -> "Runner":
        _runners.add(runner := super().__new__(cls))
        return runner

    @abstractmethod
    def execute(self, inputs: Tensors) -> Tensors:
        """Run the graph once. The caller may keep the arrays that it returns."""

    def run(self, pixels: np.ndarray) -> Candidates:
        """Run a batch of one resized image, and give all its candidates."""
        return self.run_batch(pixels)[0]

    def run_batch(self, pixels: np.ndarray, min_score: float = 0) -> list[Candidates]:
        """Run up to `spec.batch` resized images. Candidates that score below `min_score` may be left out."""
        count = len(pixels)
        if count < self.spec.batch:
            pixels = np.pad(pixels, [(0, self.spec.batch - count), (0, 0), (0, 0), (0, 0)])
        return self.candidates(pixels, min_score)[:count]

    def candidates(self, pixels: np.ndarray, min_score: float) -> list[Candidates]:
        """Run a full batch. Override this to pick the best boxes faster than the graph does."""
        xyxy, scores, class_ids = map(self.execute({INPUT: pixels}).__getitem__, OUTPUTS)
        return list(map(Candidates, xyxy, scores, class_ids.astype(np.int32, copy=False)))

    @contextmanager
    def parallel(self) -> Iterator[int]:
        """Favour throughput over latency inside the block, and give the number of calls worth running at once."""
        with _COUNTING:
            self.in_parallel += 1
        try:
            yield 2 if self.gpu else self.streams  # one frame is prepared while the GPU runs another
        finally:
            with _COUNTING:
                self.in_parallel -= 1

    def last_gpu_ms(self) -> float | None:
        """The latest run's time between two CUDA events, copies included."""
        return None

    def time_on_device(self, inputs: Tensors, runs: int, least_seconds: int = 0) -> DeviceTimes | None:
        """Time the network where it runs, if that is another process. None if calls from here can be timed."""
        return None

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        """Measure each layer's mean time on a full batch."""
        raise EdgedetError(f"{self.name} cannot time single layers. Leave out --profile, or choose another --backend.")

    def close(self) -> None:  # noqa: B027
        """Free whatever the garbage collector cannot."""

    def __str__(self) -> str:
        (width, height), precision = self.spec.input_wh, self.spec.precision.upper()
        return f"{precision} at {width}x{height}, {self.name} {self.version} on the {self.gpu or 'CPU'}"


class Engine(Protocol):
    """What a backend builds and opens. Unless the backend says otherwise, it is an `OnnxGraph`."""

    @property
    def spec(self) -> Spec: ...

    @property
    def source(self) -> str: ...

    def files(self, path: Path) -> dict[Path, bytes | str]:
        """The content of each file that stores it under this name."""


@dataclass(frozen=True)
class EngineFacts:
    """What a build found out. None means unknown."""

    cost: "Cost | None" = None
    checked_on_gpu: str | None = None
    layer_precisions: dict[str, int] | None = None
    dla_core: int | None = None
    gpu_fallback_layers: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Dialect:
    """How a backend wants an INT8 graph to be written."""

    name: str
    lower: "Callable[[OnnxModel, Collection[Layer], Ranges], OnnxModel]"
    takes: "Callable[[Layer], bool]"
    levels: int
    """The number of steps in a tensor that is never negative."""
    largest_weight: LargestWeight = lambda conv, weight: 127
    for_cpu: bool = False
    """Whether a CPU backend runs it as it is. If not, its accuracy is measured in the reference runner."""


class QuantisationPlan(NamedTuple):
    """Which layers run in INT8, and with which ranges."""

    rounded: "OnnxModel"
    """The FP32 graph, with those layers' weights already rounded."""
    layers: "list[Layer]"
    ranges: "Ranges"
    graph: "OnnxModel"
    """The same in the backend's dialect."""


@dataclass(frozen=True)
class BuildJob:
    model: "OnnxGraph"
    precision: Precision
    int8: QuantisationPlan | None
    batch: int
    dla_core: int | None
    command: str
    """The command line that would do this build again."""
    on_progress: OnProgress


class Backend(ABC):
    """One library on one device. The constructor raises EdgedetError, with the cause, if it cannot work there."""

    name: ClassVar[str]
    devices: ClassVar[tuple[str, ...]] = ("cpu",)
    """Of "gpu" and "cpu"; and "host" if it can work on another machine."""
    suffix: ClassVar[str] = ".onnx"
    compiles: ClassVar[bool] = False
    """Whether even an FP32 model must be built before it runs. Such a build is slow, and is checked on the device."""
    runs_checkpoints: ClassVar[bool] = False
    """Whether it opens a checkpoint, in place of an ONNX model."""
    saves_runners: ClassVar[bool] = False
    """Whether it has `save_runner` and `load_runner`, which make a later start faster."""
    precisions: tuple[Precision, ...] = ("fp32",)
    fast_precisions: tuple[Precision, ...] = ()
    """Those that are faster than FP32 on this device, with the one to use by default first."""
    out_of_process: str | None = None
    """Set, to the reason, if each run starts a process. That is enough for checks and timing, but not for frames."""
    dla_cores = 0
    can_run = True
    """False if it builds for a device that is not here."""

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def open(self, engine: Any) -> Runner: ...

    def require_runs(self, engine: Any) -> None:  # noqa: B027
        """Raise EdgedetError if this engine would give wrong results here."""

    def require_builds(self, model: "OnnxGraph", precision: Precision, dla_core: int | None) -> None:
        """Raise EdgedetError if the build cannot work, before any time goes into calibration."""
        if self.target.device == "cpu" and (precision == "fp16" or dla_core is not None):
            raise EdgedetError(
                "FP16 and the DLA are for GPUs. On this CPU use --int8; for a board add --host USER@BOARD; "
                "for an RTX card that is not here, --device rtx."
            )
        if precision not in self.precisions or dla_core is not None:
            runs = " or ".join(self.precisions).upper()
            raise EdgedetError(f"On this device, {self.name} runs in {runs} only. Leave out --backend.")

    def dialect(self) -> Dialect:
        """Its INT8 dialect. Needed only if `precisions` has INT8."""
        raise NotImplementedError

    def build(self, job: BuildJob) -> Engine:
        from edgedet.graph.batch import with_batch

        return with_batch(job.int8.graph if job.int8 else job.model, job.batch)

    def mark_checked(self, engine: Any, runner: Runner, result: str) -> Engine:
        """Record in a compiled engine how it compared with its ONNX file when `runner` ran it."""
        return engine

    def save_runner(self, runner: Runner) -> bytes:
        raise NotImplementedError

    def load_runner(self, path: Path) -> Runner:
        raise NotImplementedError

    def facts(self, engine: Any) -> EngineFacts:
        return EngineFacts()

    def identity(self) -> object:
        """Everything about the library and the device that shapes its engines, as a key for the cache."""
        return self.name

    def __str__(self) -> str:
        return self.name
