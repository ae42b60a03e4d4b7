"""What a kit does on the board: it builds the engine, checks it, times it and writes a report."""

import hashlib
import json
import os
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Dict, List, Mapping, Optional

import numpy as np

from edgedet import install
from edgedet.backends.tensorrt.standalone.builder import PLAN
from edgedet.backends.tensorrt.standalone.building import build_in_shell, with_float_fallback, workspace_mib
from edgedet.backends.tensorrt.standalone.check import compare
from edgedet.backends.tensorrt.standalone.detector import ENGINE_NAME, Detector, as_bgr
from edgedet.backends.tensorrt.standalone.frames import time_frames
from edgedet.backends.tensorrt.standalone.layers import layer_facts
from edgedet.backends.tensorrt.standalone.trtexec import Trtexec, TrtexecEngine, find_trtexec, no_trtexec
from edgedet.devices.jetson import Jetson, power_mode, read_jetson
from edgedet.devices.readings import TEGRASTATS, energy_fields, energy_warnings
from edgedet.devices.shell import LocalShell
from edgedet.devices.times import time_fields, time_warnings, whole_ms
from edgedet.errors import CheckFailedError, EdgedetError

REPORT = "report.json"

_METER_SECONDS = 3


def run_kit(folder: Path, runs: int) -> None:
    """Write the engine, its sidecar and the report into the kit's folder, or nothing if the engine fails its check."""
    kit = json.loads((folder / "kit.json").read_bytes())
    for name, sha256 in kit["sha256"].items():
        if not (folder / name).is_file() or hashlib.sha256((folder / name).read_bytes()).hexdigest() != sha256:
            raise EdgedetError(f"{folder / name} is missing or damaged. Copy the whole kit again.")
    if not os.access(str(folder), os.W_OK):
        raise EdgedetError(f"Cannot write to {folder}. Copy the kit to a folder of your own.")
    if kit["builds"][0]["sidecar"]["spec"]["resize"] == "stretch-smooth" and not find_spec("PIL"):
        raise EdgedetError(f"This model resizes its images with Pillow. Install it:{install.shown(install.PILLOW)}")
    with closing(LocalShell()) as shell:
        trtexec, jetson = find_trtexec(shell), read_jetson(shell)
        warnings: List[str] = []
        if not trtexec:
            raise EdgedetError(no_trtexec(shell))
        sidecar = _build(folder, kit, trtexec, jetson, warnings)
        plan, engine = shell.path(PLAN), TrtexecEngine(trtexec, PLAN, sidecar, "the engine")
        shell.put(f"{PLAN}.json", json.dumps(sidecar).encode())
        frames = [as_bgr(folder / name) for name in kit["images"]]
        sidecar["checked_on_gpu"] = _check(folder, kit, Detector(plan, engine=engine), frames)
        gpu = (jetson.name if jetson else None) or engine.gpu or "an unnamed GPU"
        sidecar.update(layer_facts(engine.inspect(), on_dla=False), gpu=gpu, sm=engine.sm)
        _write(folder / ENGINE_NAME, plan.read_bytes())
        _write(folder / f"{ENGINE_NAME}.json", json.dumps(sidecar, indent=1).encode())
        print(f"Timing {runs} frames.", flush=True)
        timed = time_frames(folder / ENGINE_NAME, engine, frames, runs, _METER_SECONDS if jetson else 0)
        result = _result(kit, sidecar, timed, warnings)
        if jetson:
            energy = energy_fields(timed["readings"], TEGRASTATS, timed["ms_between_runs"], power_mode(shell))
            result.update(energy=energy, warnings=result["warnings"] + energy_warnings(energy))
    _write(folder / REPORT, json.dumps({"format_version": sidecar["format_version"], "results": [result]}).encode())
    print(f"A whole frame takes {result['latency_ms']['p50']:.2f} ms (p50), which is {result['fps']:.1f} FPS.")
    print(*result["warnings"][len(warnings) :], f"Wrote {ENGINE_NAME} and {REPORT}. Send back {REPORT}.", sep="\n")


def _build(
    folder: Path, kit: Mapping, trtexec: Trtexec, jetson: Optional[Jetson], warnings: List[str]
) -> Dict[str, Any]:
    """Leave the plan in the shell's folder, and give its sidecar."""
    release = trtexec.release
    fitting = [each for each in kit["builds"] if tuple(each["from"]) <= release.release < tuple(each["before"])]
    if not fitting or (jetson and jetson.soc not in (None, kit["soc"])):
        board = (jetson.name if jetson else None) or "this machine"
        raise EdgedetError(
            f"This kit is for the {kit['board']} with TensorRT {kit['releases']}. "
            f"It does not fit {board}, which has {release}. Ask for a kit for this board."
        )
    (chosen,), memory = fitting, jetson.memory_mib if jetson else None
    settings = {**chosen["settings"], "workspace_mib": workspace_mib(memory)}

    def warn(message: str) -> None:
        warnings.append(message)
        print(message, flush=True)

    print(f"Building the engine with {release}. This takes some minutes.", flush=True)
    compiled = with_float_fallback(
        lambda graph: build_in_shell(trtexec, graph, settings, b"", "the model", lambda line: None),
        (folder / chosen["graph"]).read_bytes(),
        chosen["float_forms"],
        warn,
    )
    return {
        **chosen["sidecar"],
        "plan_sha256": hashlib.sha256(compiled.plan).hexdigest(),
        "runtime_version": release.version,
    }


def _check(folder: Path, kit: Mapping, detector: Detector, frames: List[np.ndarray]) -> str:
    listed = json.loads((folder / "expected.json").read_bytes())
    expected = [[np.array(listed[name][key]) for key in ("xyxy", "scores", "class_ids")] for name in kit["images"]]
    actual = [detector.candidates(detector.inputs([frame])[0])[0] for frame in frames]
    passed, finding = compare(zip(expected, actual), detector.spec, kit["tolerance"])
    if not passed:
        raise CheckFailedError(
            f"The engine differs from its FP32 model: {finding}", "Ask for a kit in a higher precision."
        )
    print(f"Against its FP32 model, {finding}.", flush=True)
    return finding


def _result(kit: Mapping, sidecar: Mapping, timed: Mapping, warnings: List[str]) -> Dict[str, Any]:
    return {
        **kit["result"],
        **time_fields(timed["stages_ms"], timed["gpu_ms"], 1),
        "hardware": sidecar["gpu"],
        "backend": timed["backend"],
        "backend_version": sidecar["runtime_version"],
        "layer_precisions": sidecar["layer_precisions"],
        "timed": timed["timed"],
        "warnings": warnings + timed["warnings"] + time_warnings(whole_ms(timed["stages_ms"])),
    }


def _write(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.part")
    draft.write_bytes(content)
    draft.replace(path)
