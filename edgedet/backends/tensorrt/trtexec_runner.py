"""Runs an engine through a machine's own trtexec. Each run starts a process, so it is for checks and for timing."""

import json
from collections.abc import Sequence

import cv2
import numpy as np

from edgedet import install
from edgedet.backends.base import DeviceTimes, LayerTime, Runner, Tensors
from edgedet.backends.boards import FrameTimes
from edgedet.backends.tensorrt.outputs import decoded, layer_times
from edgedet.backends.tensorrt.plan import Plan
from edgedet.backends.tensorrt.standalone.trtexec import Trtexec, TrtexecEngine, failure
from edgedet.backends.tensorrt.support import SUPPORT, support_zip
from edgedet.devices.machine import Machine
from edgedet.devices.readings import Reading
from edgedet.devices.shell import Shell
from edgedet.errors import EdgedetError

_FRAME_TIMES = "frames.json"


def plan_name(engine: Plan) -> str:
    return f"{engine.sidecar.plan_sha256[:16]}.plan"


def require_numpy_and_opencv(shell: Shell) -> None:
    if shell.run(["python3", "-c", "import numpy, cv2"]).status:
        raise EdgedetError(
            f"Timing resize and NMS needs NumPy and OpenCV in the python3 of {shell.place}. "
            f"On a Jetson:{install.shown(install.JETSON_PYTHON)}"
        )


class TrtexecRunner(Runner):
    name = "trtexec"

    def __init__(self, plan: Plan, machine: Machine, trtexec: Trtexec) -> None:
        """The plan must already be in the shell's folder, under `plan_name`."""
        self._plan, self._machine, self._shell = plan, machine, trtexec.shell
        self._engine = TrtexecEngine(trtexec, plan_name(plan), dict(plan.sidecar), plan.source)
        self.spec, self.version = plan.spec, trtexec.release.version

    @property
    def gpu(self) -> str:  # type: ignore[override]
        return self._machine.gpu or self._engine.gpu or self._plan.sidecar.gpu or "an unnamed GPU"

    @property
    def sm(self) -> str | None:
        return self._engine.sm or self._machine.sm

    def execute(self, inputs: Tensors) -> Tensors:
        return decoded(self._engine.execute(inputs), self._plan.sidecar)

    def inspect(self) -> bytes | None:
        return self._engine.inspect()

    def profile(self, inputs: Tensors, runs: int) -> list[LayerTime]:
        return layer_times(self._engine.layer_ms(inputs, runs), self.inspect())

    def time_on_device(self, inputs: Tensors, runs: int, least_seconds: int = 0) -> DeviceTimes:
        return DeviceTimes(*self._engine.time(inputs, runs, least_seconds))

    def time_frames(self, frames: Sequence[np.ndarray], runs: int, meter_seconds: int) -> FrameTimes:
        shell, plan = self._shell, plan_name(self._plan)
        require_numpy_and_opencv(shell)
        images = {f"{place}.jpg": cv2.imencode(".jpg", frame)[1].tobytes() for place, frame in enumerate(frames)}
        sidecar = self._plan.sidecar.model_dump_json().encode()
        for name, content in {SUPPORT: support_zip(), f"{plan}.json": sidecar, **images}.items():
            shell.put(name, content)
        finished = shell.run(["python3", SUPPORT, plan, str(runs), str(meter_seconds), _FRAME_TIMES, *images])
        if finished.status:
            raise failure(f"The python3 of {shell.place} could not run whole frames", finished)
        times = FrameTimes(**json.loads(shell.get(_FRAME_TIMES) or b""))
        return times._replace(readings=[Reading(*each) for each in times.readings])
