"""What a user asks of an engine."""

import shlex
from dataclasses import dataclass
from typing import get_args

from edgedet.arguments import OnProgress, PathLike, Size, no_progress, optional_path, require_number, size_text
from edgedet.backends.base import Backend
from edgedet.errors import EdgedetError
from edgedet.spec import Precision

LARGEST_BATCH = 256


@dataclass(frozen=True)
class BuildRequest:
    precision: Precision | None = None
    """None is the fastest that can be checked."""
    device: str | None = None
    calib: PathLike | None = None
    host: str | None = None
    batch: int = 1
    dla_core: int | None = None
    on_progress: OnProgress = no_progress
    max_drop: float | None = None
    """A limit on the mAP points that INT8 may lose. With None, the build aims for half a point."""
    size: Size | None = None
    """An input size other than the model's own."""
    prefer_speed: bool = False
    """Keep every layer in INT8 unless the loss of accuracy is more than the check's noise."""

    def __post_init__(self) -> None:
        precision = self.precision.lower() if isinstance(self.precision, str) else self.precision
        if precision not in (None, *get_args(Precision)):
            raise EdgedetError(f"precision must be one of {', '.join(get_args(Precision))}; not {self.precision!r}.")
        for name in ("device", "host"):
            if not isinstance(getattr(self, name), str | None):
                raise EdgedetError(f"{name} must be a name, not {getattr(self, name)!r}.")
        require_number(self.batch, "A batch", 1, LARGEST_BATCH, whole=True)
        if self.dla_core is not None:
            require_number(self.dla_core, "A DLA core", 0, 255, whole=True)
        if self.max_drop is not None:
            require_number(self.max_drop, "max_drop", 0, 100)
        cleaned = {
            "precision": precision or (None if self.max_drop is None else "int8"),
            "device": self.device and self.device.lower(),
            "calib": optional_path(self.calib, "calib"),
            "size": None if self.size is None else size_text(self.size),
        }
        for name, value in cleaned.items():
            object.__setattr__(self, name, value)

    def precisions(self, backend: Backend, *, calibrated: bool) -> list[Precision]:
        """The precisions to try, best first. `calibrated` says whether the model carries its INT8 calibration."""
        if self.precision:
            return [self.precision]
        fast = [each for each in backend.fast_precisions if each != "int8" or calibrated or self.calib]
        if self.calib:
            fast.sort(key=lambda each: each != "int8")
        return fast if self.dla_core is not None and fast else [*fast, "fp32"]

    def command(self, model: str, precision: Precision) -> str:
        """The command for the same build, on whichever GPU it is run."""
        valued = {
            "--calib": self.calib,
            "--batch": self.batch if self.batch > 1 else None,
            "--max-drop": self.max_drop,
            "--size": self.size,
            "--dla": self.dla_core,
            "--device": "rtx" if self.device == "rtx" else None,
        }
        flags = [word for flag, value in valued.items() if value is not None for word in (flag, str(value))]
        return shlex.join(["edgedet", "build-engine", model, f"--{precision}", *flags])


def as_request(request: object) -> BuildRequest:
    if not isinstance(request, BuildRequest | None):
        raise EdgedetError(f'The request must be a BuildRequest, such as BuildRequest("int8"); not {request!r}.')
    return request or BuildRequest()
