"""The JSON file beside a TensorRT plan. The plan itself stays as TensorRT wrote it, so that any program can load it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edgedet.backends.tensorrt.releases import RTX, TensorRT
from edgedet.errors import EdgedetError
from edgedet.graph.cost import Cost
from edgedet.spec import Spec, StoredRecord


class Sidecar(StoredRecord):
    plan_sha256: str
    device: str
    gpu: str | None = None
    sm: str | None = None
    runtime: Literal["tensorrt", "tensorrt-rtx"]
    runtime_version: str
    rebuild: str
    """The command that makes this engine again."""
    checked_on_gpu: str | None = None
    """How the engine's own detections compared with the ONNX file's; None if it has never run."""
    layer_precisions: dict[str, int] | None = None
    """How many of the engine's layers work in each precision, by TensorRT's account."""
    dla_core: int | None = None
    gpu_fallback_layers: tuple[str, ...] | None = None
    spec: Spec
    cost: Cost
    input_dtype: Literal["uint8", "float32"] = "uint8"
    host_anchors: tuple[tuple[float, float, float, float], ...] | None = None
    """Set where the engine gives box_offsets and anchor_ids in place of boxes: centre x, centre y, width, height."""

    @property
    def tensorrt(self) -> TensorRT:
        return TensorRT.named(self.runtime_version, self.runtime)


@dataclass(frozen=True)
class Plan:
    """A TensorRT engine and its sidecar."""

    content: bytes
    sidecar: Sidecar
    source: str

    @classmethod
    def read(cls, path: Path) -> "Plan":
        """Read a plan and its sidecar, and check that they belong together."""
        beside = sidecar_path(path)
        if not beside.is_file():
            raise EdgedetError(
                f"{path} has no sidecar, so its classes and its GPU are unknown. Copy {beside.name} along with it, "
                "or build it again with: edgedet build-engine MODEL.onnx"
            )
        engine = cls(path.read_bytes(), Sidecar.from_json(beside.read_bytes(), beside), str(path))
        if digest(engine.content) != engine.sidecar.plan_sha256:
            raise engine.refusal(f"is not the plan that {beside.name} describes: it is damaged, or from another build")
        return engine

    def files(self, path: Path) -> dict[Path, bytes | str]:
        return {path: self.content, sidecar_path(path): self.sidecar.model_dump_json(indent=1) + "\n"}

    @property
    def spec(self) -> Spec:
        return self.sidecar.spec

    @property
    def cost(self) -> Cost:
        return self.sidecar.cost

    def require_fit(self, tensorrt: TensorRT, gpu: str | None, sm: str | None, place: str = "this machine") -> None:
        """Refuse a plan from another release or GPU. TensorRT itself would assert or crash."""
        built = self.sidecar
        if tensorrt != built.tensorrt:
            raise self.refusal(f"was built with {built.tensorrt}, but {place} has {tensorrt}")
        if built.runtime != RTX and sm and built.sm and sm != built.sm:
            raise self.refusal(f"was built for {built.gpu} (SM {built.sm}), but {place} has {gpu} (SM {sm})")

    def refusal(self, cause: str) -> EdgedetError:
        return EdgedetError(
            f"{self.source} {cause}.\nRebuild it where it will run, or with --host: {self.sidecar.rebuild}"
        )


def sidecar_path(plan: Path) -> Path:
    return plan.with_name(f"{plan.name}.json")


def digest(plan: bytes) -> str:
    return hashlib.sha256(plan).hexdigest()
