"""Times whole frames on the board, as the one-file runner runs them."""

import json
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Dict, Mapping, Sequence

import cv2
import numpy as np

from edgedet import install
from edgedet.backends.tensorrt.releases import import_advice
from edgedet.backends.tensorrt.standalone.detector import Detector
from edgedet.backends.tensorrt.standalone.trtexec import TrtexecEngine, find_trtexec
from edgedet.devices import tegrastats
from edgedet.devices.shell import LocalShell
from edgedet.devices.times import WHOLE_FRAME, whole_ms

_STAGES = ("resize", "network", "nms")
_WARM_UP_S = 1.0
_ADDED_UP = (
    "resize and NMS in Python, plus the network and its copies by trtexec's CUDA events; "
    "not capture, decoding, drawing or warm-up"
)


class _Replay:
    """Stands in for the network while the rest of a frame is timed."""

    def __init__(self, outputs: Mapping[str, np.ndarray]) -> None:
        self._outputs = outputs

    def execute(self, inputs: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return self._outputs


def time_frames(
    plan: Path, by_trtexec: TrtexecEngine, frames: Sequence[np.ndarray], runs: int, meter_seconds: int
) -> Dict[str, Any]:
    """Give the fields of a `FrameTimes`. Where Python cannot reach TensorRT, trtexec times the network."""
    try:
        detector = Detector(plan)
    except ImportError as error:
        return _added_up(plan, by_trtexec, frames, runs, meter_seconds, import_advice(error, install.JETSON_PYTHON))
    with detector, ExitStack() as meter:
        _keep_busy(detector, frames, _WARM_UP_S)
        stages = _stages_ms(detector, frames, runs)
        # tegrastats takes ten readings a second, so it gets a steady run of its own.
        readings = meter.enter_context(tegrastats.readings()) if meter_seconds else []
        ms_between_runs = _keep_busy(detector, frames, meter_seconds)
    return {
        "timed": WHOLE_FRAME,
        "backend": "tensorrt",
        "stages_ms": stages,
        "gpu_ms": None,
        "ms_between_runs": ms_between_runs,
        "readings": readings,
        "warnings": [],
    }


def _added_up(
    plan: Path, engine: TrtexecEngine, frames: Sequence[np.ndarray], runs: int, meter_seconds: int, cause: str
) -> Dict[str, Any]:
    inputs = Detector(plan, engine=engine).inputs(frames[:1])[0]
    detector = Detector(plan, engine=_Replay(engine.execute(inputs)))
    on_gpu, ms_between_runs, readings = engine.time(inputs, runs, meter_seconds)
    network = whole_ms(on_gpu)[:runs].tolist()
    _keep_busy(detector, frames, 0)
    return {
        "timed": _ADDED_UP,
        "backend": "trtexec",
        "stages_ms": {**_stages_ms(detector, frames, len(network)), "network": network},
        "gpu_ms": network,
        "ms_between_runs": ms_between_runs,
        "readings": readings,
        "warnings": [f"The stages were timed apart, and detector.py will not run there yet. {cause}"],
    }


def _one_run(detector: Detector, frames: Sequence[np.ndarray], number: int) -> np.ndarray:
    size = detector.spec["batch"]
    batch = [frames[place % len(frames)] for place in range(number * size, (number + 1) * size)]
    laps = [time.perf_counter()]
    detector.detect_batch(batch, laps)
    return np.diff([*laps, time.perf_counter()]) * 1000


def _stages_ms(detector: Detector, frames: Sequence[np.ndarray], runs: int) -> Dict[str, list]:
    return dict(zip(_STAGES, np.transpose([_one_run(detector, frames, run) for run in range(runs)]).tolist()))


def _keep_busy(detector: Detector, frames: Sequence[np.ndarray], seconds: float) -> float:
    """Run for at least this long, and give the milliseconds that each run took."""
    began, runs = time.perf_counter(), 0
    while not runs or time.perf_counter() - began < seconds:
        _one_run(detector, frames, runs)
        runs += 1
    return (time.perf_counter() - began) * 1000 / runs


def main(plan: str, runs: str, meter_seconds: str, output: str, *images: str) -> None:
    """What `bench --host` runs, in the folder that holds the plan and the images."""
    sidecar = json.loads(Path(f"{plan}.json").read_bytes())
    with closing(LocalShell(Path.cwd())) as shell:
        trtexec = find_trtexec(shell)
        assert trtexec
        engine, frames = TrtexecEngine(trtexec, plan, sidecar, "the engine"), list(map(cv2.imread, images))
        Path(output).write_text(json.dumps(time_frames(Path(plan), engine, frames, int(runs), int(meter_seconds))))  # type: ignore[arg-type]
