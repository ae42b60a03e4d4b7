"""What a benchmark measured, and on what."""

from pydantic import Field

from edgedet.bench.layers import LayerProfile
from edgedet.bench.papers import PaperFigure
from edgedet.devices.energy import Energy
from edgedet.spec import Precision, Record, StoredRecord


class Latency(Record):
    p50: float
    p90: float
    p99: float
    mean: float


class Accuracy(Record):
    metric: str
    map: float
    data: str
    split: str
    images: int

    @property
    def basis(self) -> str:
        """Only scores with the same one can be compared."""
        return f"{self.metric} mAP on {self.data}, split {self.split}, {self.images} images"


class Result(Record):
    model: str
    architecture: str
    input_wh: tuple[int, int]
    trained: bool | None
    """None for a foreign graph."""
    device: str
    hardware: str
    host: str | None = None
    backend: str
    backend_version: str
    precision: Precision
    layer_precisions: dict[str, int] | None = None
    dla_core: int | None = None
    gpu_fallback_layers: tuple[str, ...] | None = None
    batch: int = 1
    edgedet_version: str
    measured_at: str
    images: str
    runs: int
    timed: str
    """What `latency_ms` includes and leaves out."""
    latency_ms: Latency
    """Of one batch."""
    percentiles_ms: tuple[float, ...] = Field(max_length=100)
    """From the 0th to the 99th."""
    stages_ms: dict[str, Latency]
    gpu_ms: Latency | None = None
    """The network and its copies, between CUDA events."""
    fps: float
    """Images finished per second of timed work, with no overlap between batches."""
    parameters: int
    macs: int
    paper: PaperFigure | None
    energy: Energy | None = None
    load_ms: float | None = None
    peak_memory_mb: float | None = None
    layers: tuple[LayerProfile, ...] = ()
    noisy: bool = False
    warnings: tuple[str, ...] = ()
    accuracy: Accuracy | None = None

    @property
    def scope(self) -> str:
        return "whole frame" if "resize" in self.stages_ms else "network alone"

    @property
    def weights(self) -> str:
        return {True: "trained", False: "UNTRAINED", None: "unknown"}[self.trained]


class Report(StoredRecord):
    """Each result says all about itself, so reports merge by joining them."""

    results: tuple[Result, ...] = Field(min_length=1)
