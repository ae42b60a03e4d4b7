"""What a user asks of a build."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edgedet.spec import Precision

DEFAULT_MAX_DROP = 0.5

OnProgress = Callable[[float | None, str], None]
"""Told the share done, where that is known, and what is going on."""


@dataclass(frozen=True)
class BuildRequest:
    precision: Precision = "fp32"
    device: str | None = None
    calib: Path | None = None
    host: str | None = None
    batch: int = 1
    dla_core: int | None = None
    on_progress: OnProgress = lambda share, doing: None
    max_drop: float = DEFAULT_MAX_DROP
    """The mAP points that INT8 may lose."""
    size: str | None = None
    """For a foreign graph whose input is dynamic."""

    def command(self, model: str) -> str:
        """The same build, for whichever GPU it is typed at."""
        valued = {
            "--calib": self.calib,
            "--batch": self.batch if self.batch > 1 else None,
            "--max-drop": None if self.max_drop == DEFAULT_MAX_DROP else self.max_drop,
            "--size": self.size,
            "--dla": self.dla_core,
            "--device": "rtx" if self.device == "rtx" else None,
        }
        words = ["edgedet", "build-engine", model, *([] if self.precision == "fp32" else [f"--{self.precision}"])]
        return shlex.join(
            words + [word for flag, value in valued.items() if value is not None for word in (flag, str(value))]
        )
