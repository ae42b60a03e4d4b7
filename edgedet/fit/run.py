"""`fit` from start to finish: time candidates, train the best, build its engine and check it."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pydantic import PositiveFloat

from edgedet.arguments import OnProgress, PathLike, as_list, as_path, no_progress
from edgedet.backends.base import Backend
from edgedet.backends.registry import choose_backend
from edgedet.bench.accuracy import detect_all, score_results
from edgedet.bench.measure import benchmark
from edgedet.bench.report import Latency, Result
from edgedet.data import roles
from edgedet.data.dataset import Dataset
from edgedet.data.reader import read_usable_dataset
from edgedet.devices.target import open_target
from edgedet.engines.build import build_engine
from edgedet.engines.request import BuildRequest
from edgedet.errors import EdgedetError
from edgedet.export.api import export
from edgedet.files import reserved, write_whole
from edgedet.fit.candidates import Candidate, list_candidates, starting_models
from edgedet.fit.search import search
from edgedet.reports.evaluation import write_evaluation
from edgedet.runtime.detector import Detector
from edgedet.sources import locate
from edgedet.spec import Precision, StoredRecord
from edgedet.train.folder import RunFolder
from edgedet.train.hardware import training_hardware
from edgedet.train.run import LEAST_USEFUL_AP50, train

log = logging.getLogger(__name__)

_RUNS_FOR_CANDIDATES, _LEAST_RUNS_FOR_THE_ENGINE = 60, 200
_LEAST_TIMED_MS = 2000  # or one brief disturbance sets a fast engine's p90
_LEAST_TRAINING_SHARE = 0.25
_PLAN, _PAGE, _ONNX = "fit.json", "fit.html", "best.onnx"


class FitSettings(StoredRecord):
    """What was asked, and once the candidates are timed, what was chosen. `--resume` reads it."""

    data: str
    max_ms: PositiveFloat
    minutes: PositiveFloat
    device: str | None
    host: str | None
    classes: tuple[str, ...]
    candidates: tuple[Candidate, ...] = ()
    chosen: Candidate | None = None
    training_minutes: PositiveFloat | None = None


@dataclass(frozen=True)
class FitResult:
    engine: Path
    checkpoint: Path
    onnx: Path
    page: Path
    latency_ms: Latency
    max_ms: float
    within_budget: bool
    learnt: bool
    """False if the engine finds almost none of the objects."""
    map: float
    metric: str
    split: str
    scored: str
    """Which file the mAP is of: the engine, or the ONNX file if the engine cannot run in this process."""
    precision: Precision
    chosen: Candidate
    candidates: tuple[Candidate, ...]


def fit(
    data: PathLike | None = None,
    max_ms: float | None = None,
    minutes: float | None = None,
    out: PathLike = "run",
    *,
    models: PathLike | Sequence[PathLike] = (),
    classes: str | Sequence[str] = (),
    device: str | None = None,
    host: str | None = None,
    resume: bool = False,
    on_progress: OnProgress = no_progress,
) -> FitResult:
    """Train the most promising detector whose p90 on the device is within `max_ms`, and build its engine.

    `minutes` covers everything but TensorRT's builds. `models` are the weights to choose from; by default, edgedet's
    own. With `resume`, only `out` is needed. Raises EdgedetError, before training, if no candidate is fast enough.
    """
    began, folder = time.monotonic(), as_path(out, "out")
    names = [name.strip() for name in classes.split(",")] if isinstance(classes, str) else classes
    asked = {
        "data": data and str(as_path(data, "data").absolute()),
        "max_ms": max_ms,
        "minutes": minutes,
        "device": device,
        "host": host,
        "classes": tuple(filter(None, names)),
    }
    settings = _resumed(folder, asked) if resume else _new(folder, asked)
    starts = [locate(model).absolute_name for model in as_list(models)]
    if starts and settings.chosen and settings.chosen.model not in starts:
        raise EdgedetError(f"The fit in {folder} began with another --model: {settings.chosen.model}.")
    with (
        reserved(folder / _PLAN, folder / _PAGE, replace=resume),
        open_target(settings.device, settings.host) as target,
    ):
        dataset, backend = read_usable_dataset(Path(settings.data)), choose_backend(target)
        if not backend.can_run:
            raise EdgedetError("fit times its candidates, so it needs the real device. Use --host USER@BOARD.")
        if not settings.chosen:
            settings = _choose(settings, starts or starting_models(), dataset, backend, began, on_progress)
            write_whole(folder / _PLAN, settings.model_dump_json(indent=1) + "\n")
        checkpoint = _train(settings, folder, on_progress)
        return _finish(settings, checkpoint, dataset, backend, on_progress)


def _new(folder: Path, asked: dict) -> FitSettings:
    if None in (asked["data"], asked["max_ms"], asked["minutes"]):
        raise EdgedetError("fit needs all of these: --data PATH --max-ms MS --minutes M")
    if (folder / _PLAN).exists():
        raise EdgedetError(f"{folder} already holds a run. Continue it with --resume, or choose another --out.")
    RunFolder(folder).refuse_if_used()
    if taken := [*folder.glob("best*.onnx"), *folder.glob("best.*.engine*")]:
        raise EdgedetError(f"{taken[0]} already exists. Choose another --out.")
    return FitSettings.parse(asked, "A setting of fit")


def _resumed(folder: Path, asked: dict) -> FitSettings:
    if not (path := folder / _PLAN).is_file():
        raise EdgedetError(f"{folder} holds no fit to resume. Leave out --resume to start one.")
    settings = FitSettings.from_json(path.read_bytes(), path)
    for name, value in asked.items():
        if value and value != getattr(settings, name):
            flag = f"--{name.replace('_', '-')}"
            raise EdgedetError(f"The fit in {folder} began with another {flag}: {getattr(settings, name)}.")
    return settings


def _choose(
    settings: FitSettings, models: list[str], dataset: Dataset, backend: Backend, began: float, on_progress: OnProgress
) -> FitSettings:
    training, validation = roles.training_and_validation([dataset])
    precisions = backend.fast_precisions or ("fp32",)
    with training_hardware(None) as hardware:
        speed = hardware.macs_per_second
    ranked = list_candidates(models, precisions, dataset, training, settings.classes, settings.minutes, speed)
    timing_s = []

    def measure(candidate: Candidate) -> Candidate:
        started, request = time.monotonic(), BuildRequest(candidate.precision, on_progress=on_progress)
        frame = _timed(candidate.untrained, request, dataset, backend, _RUNS_FOR_CANDIDATES).latency_ms
        timing_s.append(time.monotonic() - started)
        runs = _steady_runs(frame.p50) // 2
        if runs > _RUNS_FOR_CANDIDATES and not backend.compiles:
            frame = _timed(candidate.untrained, request, dataset, backend, runs).latency_ms
        name = (candidate.model, *candidate.size_wh, candidate.precision.upper())
        log.info("%s at %dx%d in %s: %.2f ms at p90.", *name, frame.p90)
        return candidate.replace(p50_ms=frame.p50, p90_ms=frame.p90)

    chosen, timed = search(ranked, settings.max_ms, measure)
    spent_s = time.monotonic() - began - (sum(timing_s) if backend.compiles else 0)
    scored_images = len(dataset.splits.get("test", ())) + min(len(validation), 500)
    left = settings.minutes - (spent_s + _finishing_s(chosen, scored_images, backend, min(timing_s))) / 60
    if left < settings.minutes * _LEAST_TRAINING_SHARE:
        left = settings.minutes * _LEAST_TRAINING_SHARE
        log.warning("--minutes %g is too short to time, train and build, so this will take longer.", settings.minutes)
    log.info("Chose %s at %dx%d in %s.", chosen.model, *chosen.size_wh, chosen.precision.upper())
    return settings.replace(candidates=timed, chosen=chosen, training_minutes=round(left, 2))


def _finishing_s(chosen: Candidate, images: int, backend: Backend, candidate_s: float) -> float:
    """Roughly how long exporting, calibrating, checking and scoring will take on this machine."""
    # On a GPU the checks still run on the CPU, whose speed is not known: assume a slow one.
    frame_s = chosen.macs / 3e10 if backend.compiles else (chosen.p50_ms or 0) / 1000
    passes = 1500 + 5 * images if chosen.precision == "int8" else 500 + 2 * images
    reading_and_scoring_s = 3 + 0.008 * images
    return (15 if backend.compiles else 3 * candidate_s) + frame_s * passes + reading_and_scoring_s


def _steady_runs(frame_ms: float) -> int:
    return round(_LEAST_TIMED_MS / max(frame_ms, 1))


def _timed(model: PathLike, request: BuildRequest, dataset: Dataset, backend: Backend, runs: int) -> Result:
    images = [sample.require_image() for sample in roles.with_images(dataset.samples)]
    report = benchmark(model, request, images=images, runs=runs, target=backend.target, load_cost=False, quiet=True)
    return report.results[0]


def _train(settings: FitSettings, folder: Path, on_progress: OnProgress) -> Path:
    assert settings.chosen
    if (folder / "resume.safetensors").exists():
        train(out=folder, resume=True, on_step=on_progress)
    else:
        options = {"classes": settings.classes, "size": settings.chosen.size_wh, "minutes": settings.training_minutes}
        train(settings.chosen.model, settings.data, folder, on_step=on_progress, **options)  # type: ignore[arg-type]
    return RunFolder(folder).best


def _finish(
    settings: FitSettings, checkpoint: Path, dataset: Dataset, backend: Backend, on_progress: OnProgress
) -> FitResult:
    chosen, folder = settings.chosen, checkpoint.parent
    assert chosen
    onnx = export(checkpoint, folder / _ONNX).path
    # With calibration images and no precision, a model that fails in INT8 is built in the next precision.
    precision = None if chosen.precision == "int8" else chosen.precision
    request = BuildRequest(precision, calib=settings.data, on_progress=on_progress, prefer_speed=True)
    for earlier in (*folder.glob("best.*.onnx"), *folder.glob("best.*.engine*")):  # of this fit, before a resume
        earlier.unlink()
    built = build_engine(onnx, request, target=backend.target, compare=False)
    log.info("Built %s. Against FP32, %s.", built.path, built.check or "it is the same graph")
    runs = max(_LEAST_RUNS_FOR_THE_ENGINE, _steady_runs(chosen.p50_ms or 0))
    timed = _timed(built.path, BuildRequest(), dataset, backend, runs)
    if timed.latency_ms.p90 > settings.max_ms:  # other programs can slow a machine for seconds at a time
        log.info("p90 is %.2f ms, over the budget. Timing it again, for longer.", timed.latency_ms.p90)
        timed = _timed(built.path, BuildRequest(), dataset, backend, 3 * runs)
    scored = onnx if backend.out_of_process else built.path
    on_gpu = backend.target.device != "cpu" and not backend.out_of_process
    with closing(Detector(scored, device="cuda" if on_gpu else "cpu")) as detector:
        results = detect_all(detector, dataset, None, on_progress)
    scores = score_results(results, dataset)
    result = FitResult(
        engine=built.path,
        checkpoint=checkpoint,
        onnx=onnx,
        page=folder / _PAGE,
        latency_ms=timed.latency_ms,
        max_ms=settings.max_ms,
        within_budget=timed.latency_ms.p90 <= settings.max_ms,
        learnt=scores.map50 >= LEAST_USEFUL_AP50,
        map=scores.map,
        metric=scores.metric,
        split=scores.split,
        scored=scored.name,
        precision=built.precision,
        chosen=chosen,
        candidates=settings.candidates,
    )
    title = f"A detector for {dataset.path.name} within {settings.max_ms:g} ms"
    write_evaluation(result.page, title, results, scores, template="fit.html", fit=result, timed=timed)
    if not result.within_budget:
        log.warning("The engine misses the budget: p90 is %.2f ms, over %g.", timed.latency_ms.p90, settings.max_ms)
    if not result.learnt:
        log.warning("Do not use this engine: its AP50 on %s is only %.3f. Raise --minutes.", scores.split, scores.map50)
    return result
