"""Runs an engine through a machine's own trtexec. Each run starts a process, so it is for checks and for timing."""

import json
import re
import shlex
from collections.abc import Sequence

import numpy as np

from edgedet.backends.base import DeviceTimes, LayerTime, Runner, Tensors
from edgedet.backends.tensorrt.installation import Installation
from edgedet.backends.tensorrt.outputs import decoded, layer_times
from edgedet.backends.tensorrt.plan import Plan
from edgedet.devices import tegrastats
from edgedet.devices.shell import Finished, OnLine
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError
from edgedet.spec import INPUT

_STAGES = {"copy_in": "h2dMs", "network": "computeMs", "copy_out": "d2hMs"}

_WARM_UP_MS = 1000
_ERROR_LINES = 6
_KILLED = (137, -9)


def plan_name(engine: Plan) -> str:
    return f"{engine.sidecar.plan_sha256[:16]}.plan"


def run_trtexec(
    target: Target, trtexec: str, flags: Sequence[str], doing: str, on_line: OnLine | None = None, metered: bool = False
) -> str:
    command = [trtexec, *flags]
    if metered:  # the two outputs interleave, which shows which readings were taken while the engine ran
        script = f'{shlex.join(tegrastats.COMMAND)} 2>/dev/null & "$@"; status=$?; kill $! 2>/dev/null; exit $status'
        command = ["sh", "-c", script, "sh", *command]
    finished = target.shell.run(command, on_line)
    if finished.status:
        raise EdgedetError(f"trtexec on {target.place} could not {doing}:\n{cause_of_failure(finished)}")
    return finished.output


def cause_of_failure(finished: Finished) -> str:
    if finished.status in _KILLED:
        return "It was killed, most likely for lack of memory. Close other programs there, or add swap."
    lines = [line for line in finished.output.splitlines() if line.strip()]
    errors = [line.partition("[E] ")[2] for line in lines if "[E] " in line]
    return "\n".join(f"  {line[:300]}" for line in errors[:_ERROR_LINES] or lines[-_ERROR_LINES:])


class TrtexecRunner(Runner):
    def __init__(self, engine: Plan, target: Target, installation: Installation) -> None:
        """The plan must already be in the shell's folder, under `plan_name`."""
        self._trtexec = str(installation.trtexec)
        self._engine, self._target, self._tensorrt, self.spec = (
            engine,
            target,
            installation.release,
            engine.sidecar.spec,
        )
        self.name, self.version = "trtexec", installation.release.version
        self.gpu, self.sm = target.machine.gpu or "an unnamed GPU", target.machine.sm

    def execute(self, inputs: Tensors) -> Tensors:
        self._run(
            inputs,
            [
                "--warmUp=0",
                "--duration=0",
                "--iterations=1",
                "--exportOutput=outputs.json",
                "--exportLayerInfo=layers.json",
            ],
        )
        outputs = {
            each["name"]: np.array(each["values"], np.float32).reshape(
                [int(side) for side in each["dimensions"].split("x")]
            )
            for each in self._fetch("outputs.json")
        }
        return decoded(outputs, self._engine.sidecar)

    def inspect(self) -> bytes | None:
        """The inspector's JSON, which a run leaves behind."""
        return self._target.shell.get("layers.json")

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        self._run(
            inputs,
            [
                "--warmUp=200",
                "--duration=0",
                f"--iterations={runs}",
                "--exportProfile=profile.json",
                "--exportLayerInfo=layers.json",
            ],
        )
        return layer_times(
            {row["name"]: row["averageMs"] for row in self._fetch("profile.json") if "name" in row}, self.inspect()
        )

    def time_on_device(self, inputs: Tensors, runs: int, least_seconds: int = 0) -> DeviceTimes:
        flags = [
            f"--warmUp={_WARM_UP_MS}",
            f"--duration={least_seconds}",
            f"--iterations={runs}",
            "--exportTimes=times.json",
        ]
        output = self._run(inputs, flags, metered=self._target.machine.is_jetson)
        timed = self._fetch("times.json")
        if self._tensorrt.exports_warm_up:
            timed = [run for run in timed if run["startComputeMs"] >= _WARM_UP_MS]
        if not timed:
            raise EdgedetError(f"trtexec on {self._target.place} timed no run.")
        span = timed[-1]["endComputeMs"] - timed[0]["startComputeMs"]
        while_running = output.rpartition("Starting inference")[2].partition("Warmup completed")[0]
        readings = list(filter(None, map(tegrastats.parse, while_running.splitlines())))
        warm = readings[round(len(readings) * _WARM_UP_MS / (_WARM_UP_MS + span)) :]
        stages = {stage: np.array([run[key] for run in timed]) for stage, key in _STAGES.items()}
        return DeviceTimes(stages, span / len(timed), warm)

    def _run(self, inputs: Tensors, flags: list[str], *, metered: bool = False) -> str:
        sidecar = self._engine.sidecar
        files = {name: f"input{place}.raw" for place, name in enumerate(inputs)}
        for name, values in inputs.items():
            self._target.shell.put(files[name], self._as_the_engine_takes(name, values).tobytes())
        flags = [
            f"--loadEngine={plan_name(self._engine)}",
            "--loadInputs="
            + ",".join(f"'{name}':{file}" if ":" in name else f"{name}:{file}" for name, file in files.items()),
            *self._tensorrt.trtexec_run_flags,
            *flags,
        ]
        if sidecar.dla_core is not None:
            flags.append(f"--useDLACore={sidecar.dla_core}")
        output = run_trtexec(self._target, self._trtexec, flags, f"run {self._engine.source}", metered=metered)
        named = dict(re.findall(r"(Selected Device|Compute Capability): (.*\S)", output))
        self.gpu = self._target.machine.gpu or named.get("Selected Device", self.gpu)
        self.sm = named.get("Compute Capability", self.sm)
        return output

    def _as_the_engine_takes(self, name: str, values: np.ndarray) -> np.ndarray:
        if name == INPUT and values.dtype == np.uint8:
            return values.astype(self._engine.sidecar.input_dtype)
        return values.astype(np.int32) if values.dtype == np.int64 and not self._tensorrt.has_int64 else values

    def _fetch(self, name: str) -> list[dict]:
        written = self._target.shell.get(name) or b""
        try:
            return json.loads(re.sub(rb"-?\b(nan|inf)\b", b"NaN", written))  # as C++ prints them
        except ValueError as error:
            raise EdgedetError(
                f"trtexec on {self._target.place} did not write a whole {name}. Is its disk full?"
            ) from error
