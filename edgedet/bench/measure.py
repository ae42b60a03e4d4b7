"""Benchmarks models on real images."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

import numpy as np

from edgedet import catalog
from edgedet.bench.accuracy import evaluate
from edgedet.bench.papers import paper_figure
from edgedet.bench.report import Accuracy, Latency, Report, Result
from edgedet.data.dataset import Dataset
from edgedet.data.images import find_images, read_image
from edgedet.data.reader import read_usable_dataset
from edgedet.devices.local import cpu_name, runnable_device
from edgedet.engines.build import BuildRequest
from edgedet.engines.cache import cached_engine
from edgedet.export.api import as_onnx
from edgedet.graph.cost import Cost, count_cost
from edgedet.graph.session import usable_cores
from edgedet.runtime.backend import Backend
from edgedet.runtime.detector import Detector
from edgedet.runtime.loading import open_backend
from edgedet.runtime.onnx_backend import OnnxBackend
from edgedet.runtime.timing import STAGES, time_frames
from edgedet.sidecar import read_engine
from edgedet.sources import Form, locate

_MOST_IMAGES = 32
_WHOLE_FRAME = (
    "a decoded image to final boxes (resize, network, NMS), batch 1; not capture, decoding, drawing or warm-up"
)


def benchmark(
    models: Sequence[str | Path],
    request: BuildRequest,
    *,
    images: Path | None = None,
    data: Path | None = None,
    runs: int = 200,
) -> Report:
    """Time each model, first taking it as far along the road as `request` asks. `data` adds its accuracy."""
    runnable_device(request.device)
    dataset = read_usable_dataset(data) if data else None
    frames = [read_image(path) for path in (find_images(images) if images else catalog.sample_photos())[:_MOST_IMAGES]]
    with ExitStack() as stack:
        detectors, costs = [], []
        for model in models:
            backend, cost = _prepare(model, request)
            detectors.append(stack.enter_context(Detector(backend)))
            costs.append(cost)
        times = time_frames(detectors, frames, runs)
        results = [
            _result(str(model), detector.backend, cost, table, dataset)
            for model, detector, cost, table in zip(models, detectors, costs, times, strict=True)
        ]
    return Report(
        edgedet_version=version("edgedet"),
        measured_at=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        images=f"{len(frames)} {f'images from {images}' if images else 'sample photos'}",
        results=tuple(results),
    )


def _prepare(model: str | Path, request: BuildRequest) -> tuple[Backend, Cost]:
    source = locate(model)
    if source.form is Form.PLAN:
        return open_backend(model, request.device), read_engine(source.path)[1].cost
    exported = as_onnx(source)
    as_it_is = request.precision in ("fp32", exported.spec.precision)
    backend = OnnxBackend(exported) if as_it_is else open_backend(cached_engine(exported, request), request.device)
    return backend, count_cost(exported.proto)


def _result(model: str, backend: Backend, cost: Cost, times_ms: np.ndarray, dataset: Dataset | None) -> Result:
    spec, whole = backend.spec, times_ms.sum(axis=1)
    scored = evaluate(backend, dataset) if dataset and spec.trained else None
    return Result(
        model=model,
        architecture=spec.architecture,
        input_wh=spec.input_wh,
        trained=spec.trained,
        device=backend.device,
        hardware=f"{cpu_name()}, {usable_cores()} cores",
        backend=backend.name,
        backend_version=backend.version,
        precision=spec.precision,
        runs=len(whole),
        timed=_WHOLE_FRAME,
        latency_ms=Latency.of(whole),
        stages_ms={stage: Latency.of(column) for stage, column in zip(STAGES, times_ms.T, strict=True)},
        fps=round(1000 / whole.mean(), 2),
        parameters=cost.parameters,
        macs=cost.macs,
        paper=paper_figure(spec),
        accuracy=Accuracy(metric=scored.metric, map=scored.map, split=scored.split, images=scored.images)
        if scored
        else None,
    )
