"""Finds a machine's trtexec, and runs an engine with it. Each run starts a process."""

import json
import re
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from edgedet import install
from edgedet.backends.tensorrt.releases import TensorRT
from edgedet.devices import tegrastats
from edgedet.devices.readings import Reading
from edgedet.devices.shell import Finished, OnLine, Shell
from edgedet.errors import EdgedetError

_PLACES = ("trtexec", "/usr/src/tensorrt/bin/trtexec")
_STAGES = {"copy_in": "h2dMs", "network": "computeMs", "copy_out": "d2hMs"}
_WARM_UP_MS = 1000
_ERROR_LINES = 6
_KILLED = (137, -9)


class TensorRTError(EdgedetError):
    """`log` holds all that TensorRT printed."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


def failure(what: str, finished: Finished) -> TensorRTError:
    """An error that gives the first causes in a program's output."""
    lines = [line for line in finished.output.splitlines() if line.strip()]
    errors = [line.partition("[E] ")[2] for line in lines if "[E] " in line]
    cause = "\n".join(f"  {line[:300]}" for line in errors[:_ERROR_LINES] or lines[-_ERROR_LINES:])
    if finished.status in _KILLED:
        cause = "It was killed, most likely for lack of memory. Close other programs there, or add swap."
    return TensorRTError(f"{what}:\n{cause}", finished.output)


class Trtexec(NamedTuple):
    shell: Shell
    path: str
    release: TensorRT

    def run(self, flags: Sequence[str], doing: str, on_line: Optional[OnLine] = None, metered: bool = False) -> str:
        command = [self.path, *flags]
        finished = self.shell.run(tegrastats.metering(command) if metered else command, on_line)
        if finished.status:
            raise failure(f"trtexec on {self.shell.place} could not {doing}", finished)
        return finished.output


def find_trtexec(shell: Shell) -> Optional[Trtexec]:
    for path in _PLACES:
        output = shell.run([path, "--help"]).output
        release = TensorRT.from_banner(output)
        if release and not release.is_supported:
            raise EdgedetError(f"{shell.place} has {release}; edgedet needs 8.2 or later, as in JetPack 4.6.1.")
        if release:
            return Trtexec(shell, path, release)
        if "libnvdla_compiler" in output:
            raise EdgedetError(
                f"trtexec on {shell.place} lacks libnvdla_compiler.so. Install it:{install.shown(install.DLA_COMPILER)}"
            )
    return None


def no_trtexec(shell: Shell) -> str:
    return (
        f"There is no working trtexec on {shell.place}, on the PATH or in /usr/src/tensorrt/bin. "
        f"On a Jetson, install TensorRT:{install.shown(install.JETPACK)}"
    )


class TrtexecEngine:
    """A plan that lies in the shell's folder. `sidecar` needs only `input_dtype` and `dla_core`."""

    def __init__(self, trtexec: Trtexec, plan: str, sidecar: Mapping[str, Any], source: str) -> None:
        self._trtexec, self._shell, self._plan = trtexec, trtexec.shell, plan
        self._sidecar, self._source = sidecar, source
        self.gpu: Optional[str] = None
        self.sm: Optional[str] = None

    def execute(self, inputs: Mapping[str, np.ndarray]) -> Dict[str, np.ndarray]:
        """Give every output as FP32."""
        self._run(inputs, 0, 0, 1, ["--exportOutput=outputs.json", "--exportLayerInfo=layers.json"])
        return {
            each["name"]: np.array(each["values"], np.float32).reshape(list(map(int, each["dimensions"].split("x"))))
            for each in self._fetch("outputs.json")
        }

    def inspect(self) -> Optional[bytes]:
        """The inspector's JSON, which a run leaves behind."""
        return self._shell.get("layers.json")

    def layer_ms(self, inputs: Mapping[str, np.ndarray], runs: int) -> Dict[str, float]:
        self._run(inputs, 200, 0, runs, ["--exportProfile=profile.json", "--exportLayerInfo=layers.json"])
        return {row["name"]: row["averageMs"] for row in self._fetch("profile.json") if "name" in row}

    def time(
        self, inputs: Mapping[str, np.ndarray], runs: int, meter_seconds: int
    ) -> Tuple[Dict[str, np.ndarray], float, List[Reading]]:
        """Give each stage's time in each run, the time between runs, and tegrastats's readings."""
        output = self._run(inputs, _WARM_UP_MS, meter_seconds, runs, ["--exportTimes=times.json"])
        timed = self._fetch("times.json")
        if self._trtexec.release.exports_warm_up:
            timed = [run for run in timed if run["startComputeMs"] >= _WARM_UP_MS]
        if not timed:
            raise EdgedetError(f"trtexec on {self._shell.place} timed no run.")
        span = timed[-1]["endComputeMs"] - timed[0]["startComputeMs"]
        while_running = output.rpartition("Starting inference")[2].partition("Warmup completed")[0]
        readings = list(filter(None, map(tegrastats.parse, while_running.splitlines())))
        warm = readings[int(len(readings) * _WARM_UP_MS / (_WARM_UP_MS + span)) :]
        stages = {stage: np.array([run[key] for run in timed]) for stage, key in _STAGES.items()}
        return stages, span / len(timed), warm

    def _run(self, inputs: Mapping[str, np.ndarray], warm_up_ms: int, seconds: int, runs: int, flags: List[str]) -> str:
        files = {name: f"input{place}.raw" for place, name in enumerate(inputs)}
        for name, values in inputs.items():
            self._shell.put(files[name], self._as_the_engine_takes(name, values).tobytes())
        flags = [
            f"--loadEngine={self._plan}",
            # Never in quotes: 8.2 takes them as part of the name, and then feeds random values.
            "--loadInputs=" + ",".join(f"{name}:{file}" for name, file in files.items()),
            f"--warmUp={warm_up_ms}",
            f"--duration={seconds}",
            f"--iterations={runs}",
            *self._trtexec.release.trtexec_run_flags,
            *flags,
        ]
        if self._sidecar["dla_core"] is not None:
            flags.append(f"--useDLACore={self._sidecar['dla_core']}")
        output = self._trtexec.run(flags, f"run {self._source}", metered=seconds > 0)
        named = dict(re.findall(r"(Selected Device|Compute Capability): (.*\S)", output))
        self.gpu, self.sm = named.get("Selected Device"), named.get("Compute Capability")
        return output

    def _as_the_engine_takes(self, name: str, values: np.ndarray) -> np.ndarray:
        if name == "image" and values.dtype == np.uint8:
            return values.astype(self._sidecar["input_dtype"])
        return values.astype(np.int32) if values.dtype == np.int64 and not self._trtexec.release.has_int64 else values

    def _fetch(self, name: str) -> List[dict]:
        written = self._shell.get(name) or b""
        try:
            return json.loads(re.sub(rb"-?\b(nan|inf)\b", b"NaN", written))  # as C++ prints them
        except ValueError as error:
            raise EdgedetError(
                f"trtexec on {self._shell.place} did not write a whole {name}. Is its disk full?"
            ) from error
