"""The JSON file beside a TensorRT plan. The plan itself stays as TensorRT wrote it, so that any program can load it."""

import hashlib
import json
from pathlib import Path

from edgedet.errors import EdgedetError
from edgedet.files import write_together
from edgedet.graph.cost import Cost
from edgedet.spec import ModelSpec, StoredRecord


class Sidecar(StoredRecord):
    plan_sha256: str
    device: str
    runtime: str
    """tensorrt or tensorrt-rtx; neither loads the other's plans."""
    runtime_version: str
    rebuild: str
    """The command that makes this engine again."""
    spec: ModelSpec
    cost: Cost

    def write(self, path: Path, plan: bytes) -> None:
        write_together({path: plan, sidecar_path(path): json.dumps(self.model_dump(), indent=1) + "\n"})


def sidecar_path(plan: Path) -> Path:
    return plan.with_name(f"{plan.name}.json")


def digest(plan: bytes) -> str:
    return hashlib.sha256(plan).hexdigest()


def read_engine(path: Path) -> tuple[bytes, Sidecar]:
    """A plan and its sidecar, if they belong together."""
    beside = sidecar_path(path)
    if not beside.is_file():
        raise EdgedetError(
            f"{path} has no sidecar, so its classes and its GPU are unknown. Copy {beside.name} along with it, "
            "or build it again with: edgedet build-engine MODEL.onnx"
        )
    plan, sidecar = path.read_bytes(), Sidecar.from_json(beside.read_bytes(), beside)
    if digest(plan) != sidecar.plan_sha256:
        raise EdgedetError(
            f"{path} is not the plan that {beside.name} describes: it is damaged, or from another build.\n"
            f"Rebuild it: {sidecar.rebuild}"
        )
    return plan, sidecar
