"""A kit: a folder with which a board that is not here builds, checks and times its own engine."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from edgedet import __version__
from edgedet.backends.base import Backend, BuildJob, Dialect, Runner
from edgedet.backends.boards import CheckImage
from edgedet.backends.tensorrt import int8
from edgedet.backends.tensorrt.backend import TensorRTBackend, new_sidecar, warn_if_slow
from edgedet.backends.tensorrt.lowering import Lowered, lower, portability_faults, require_portable
from edgedet.backends.tensorrt.plan import Plan, digest
from edgedet.backends.tensorrt.releases import DIALECT_CHANGES, RTX, TensorRT
from edgedet.backends.tensorrt.standalone.detector import ENGINE_NAME
from edgedet.backends.tensorrt.support import STANDALONE, SUPPORT, support_zip
from edgedet.devices.machine import Machine
from edgedet.devices.profiles import Profile
from edgedet.devices.shell import LocalShell
from edgedet.devices.target import Target
from edgedet.errors import EdgedetError
from edgedet.graph.onnx_file import OnnxGraph
from edgedet.spec import ModelSpec, Precision

log = logging.getLogger(__name__)

_RUNNER, _SCRIPT = "detector.py", "run.py"
_README = """\
# A detector for the {board}

Copy this whole folder to the board, and run this inside it:

    python3 run.py

It builds an engine in {precision}, checks its detections, and times it. This takes some minutes.
**Please send back `report.json`.** If it fails, send what it printed, and `failure.log` if there is one.

It needs TensorRT {releases} with its `trtexec`, NumPy and OpenCV. On a Jetson, JetPack has all of these.
It uses no network, installs nothing and changes no setting. Some boards show their power only to root; to
measure it there, run `sudo python3 run.py`.

## Detect

After `run.py` has written `model.engine`:

    python3 detector.py IMAGE

Or from Python:

    from detector import Detector

    with Detector("model.engine") as detect:
        found = detect("street.jpg")
        print(found.xyxy, found.scores, found.labels)

## What this folder holds

| File | Holds |
|---|---|
| `model-*.onnx` | The model with its weights, in the form that each TensorRT release takes |
| `images/` | **Copies of {images} images**, on which the engine is checked and timed |
| `expected.json` | The boxes that the FP32 model finds in them, before NMS, in the pixels of its input |
| `kit.json`, `support.zip` | The settings and the Python code of `run.py` |
{graph_check}"""


def bundle_files(plan: Plan, folder: Path) -> dict[Path, bytes | str]:
    """An engine that is already built, with the one-file runner."""
    if plan.sidecar.runtime == RTX:
        raise plan.refusal("is for desktop RTX cards, and no Jetson can load it")
    return {**plan.files(folder / ENGINE_NAME), folder / _RUNNER: (STANDALONE / _RUNNER).read_bytes()}


class KitBackend(Backend):
    """Lowers a model for every TensorRT release that a kind of board can have."""

    name = TensorRTBackend.name
    compiles = True
    can_run = False
    precisions = TensorRTBackend.precisions

    def __init__(self, board: Profile) -> None:
        super().__init__(Target(board.name, LocalShell(), Machine(board.title, board.sm, profile=board)))
        self._board, self.fast_precisions = board, board.fast
        oldest, newest = (TensorRT.named(each).release for each in (board.oldest_tensorrt, board.tensorrt))
        starts = [oldest, *(each for each in DIALECT_CHANGES if oldest < each <= newest)]
        self._spans = list(pairwise([*starts, (newest[0] + 1,)]))

    def require_builds(self, model: OnnxGraph, precision: Precision, dla_core: int | None) -> None:
        warn_if_slow(precision, self.fast_precisions, self._board.title)
        require_portable(model, TensorRT(self._spans[-1][0]))

    def dialect(self) -> Dialect:
        return int8.DIALECT

    def build(self, job: BuildJob) -> "Kit":
        graphs, builds = dict[bytes, str](), []
        for start, end in self._spans:
            release = TensorRT(start)
            if faults := portability_faults(job.model, release):
                log.warning("The kit will not work with %s: %s.", release, "; ".join(faults))
                continue
            lowered = lower(job, release, fast_fp16="fp16" in self.fast_precisions)
            name = graphs.setdefault(lowered.graph.proto.SerializeToString(), f"model-{release.version}.onnx")
            builds.append({"from": start, "before": end, "graph": name, **self._settings(lowered, job, release)})
        contents = {name: graph for graph, name in graphs.items()}
        assert isinstance(lowered.graph.spec, ModelSpec)
        return Kit(lowered.graph.spec, job.model.source, self._board, builds, contents)

    def _settings(self, lowered: Lowered, job: BuildJob, release: TensorRT) -> dict[str, Any]:
        return {
            "settings": lowered.settings(job.dla_core),
            "float_forms": int8.float_forms(lowered.graph),
            "sidecar": new_sidecar(lowered, job, release, self._board.name, b"").model_dump(mode="json"),
        }

    def open(self, engine: Any) -> Runner:
        raise EdgedetError(f"The {self._board.title} is not here.")


@dataclass(frozen=True)
class Kit:
    spec: ModelSpec
    source: str
    board: Profile
    builds: list[dict[str, Any]]
    graphs: dict[str, bytes]
    images: Sequence[CheckImage] = ()
    tolerance: Mapping[str, float] | None = None
    graph_check: str = ""

    def checked_with(self, images: Sequence[CheckImage], tolerance: Mapping[str, float], graph_check: str) -> "Kit":
        return replace(self, images=images, tolerance=tolerance, graph_check=graph_check)

    def files(self, path: Path) -> dict[Path, bytes | str]:
        images = {f"images/{number}.jpg": image for number, image in enumerate(self.images, 1)}
        expected = {
            name: {field: column.tolist() for field, column in image.expected._asdict().items()}
            for name, image in images.items()
        }
        data = {
            **self.graphs,
            **{name: image.jpeg for name, image in images.items()},
            "expected.json": json.dumps(expected).encode(),
        }
        releases = f"{TensorRT(self.builds[0]['from']).version} to {self.builds[-1]['before'][0] - 1}.x"
        settings = {
            "board": self.board.title,
            "soc": self.board.soc,
            "releases": releases,
            "builds": [self._without_paths(build) for build in self.builds],
            "images": list(images),
            "tolerance": self.tolerance,
            "result": self._result(),
            "sha256": {name: digest(content) for name, content in data.items()},
        }
        readme = _README.format(
            board=self.board.title,
            precision=self.spec.precision.upper(),
            releases=releases,
            images=len(images),
            graph_check=self.graph_check and f"\nOn a CPU, its graph was compared with FP32: {self.graph_check}.\n",
        )
        code = {SUPPORT: support_zip(), **{name: (STANDALONE / name).read_bytes() for name in (_RUNNER, _SCRIPT)}}
        contents = {**data, **code, "README.md": readme, "kit.json": json.dumps(settings)}
        return {path / name: content for name, content in contents.items()}  # type: ignore[misc]

    def _without_paths(self, build: dict[str, Any]) -> dict[str, Any]:
        """A kit goes to other people, who need not see this machine's folders."""
        rebuild = f"edgedet build-engine MODEL --{self.spec.precision}"
        return {**build, "sidecar": {**build["sidecar"], "rebuild": rebuild}}

    def _result(self) -> dict[str, Any]:
        """The fields of a benchmark's result that are known before it runs."""
        spec, cost = self.spec, self.builds[0]["sidecar"]["cost"]
        return {
            **{field: getattr(spec, field) for field in ("architecture", "input_wh", "trained", "precision")},
            "model": Path(self.source).name,
            "device": self.board.name if self.board.soc is None else "jetson",
            "edgedet_version": __version__,
            "images": f"{len(self.images)} images of its kit",
            "parameters": cost["parameters"],
            "macs": cost["macs"],
            "paper": None,
        }
