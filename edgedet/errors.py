"""Mistakes a user can mend, kept apart from bugs. This file also runs on a board, on Python 3.6."""

from importlib.util import find_spec

from edgedet import install

_EXTRA_MODULES = {
    "train": ("torch", "torchvision", "timm", "matplotlib", "psutil"),
    "hub": ("torch", "torchvision", "timm", "transformers"),
    "rtx": ("tensorrt_rtx_bindings",),
}


class EdgedetError(Exception):
    """Says what was found, what is needed and what to do. The command line prints it without a traceback."""


class CheckFailedError(EdgedetError):
    """A converted model no longer behaves like its source."""

    def __init__(self, finding: str, advice: str = "") -> None:
        super().__init__(finding, advice)
        self.finding, self.advice = f"{finding}.", advice

    def __str__(self) -> str:
        return f"{self.finding} Nothing was written. {self.advice}".strip()


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in _EXTRA_MODULES[extra])


def require_extra(extra: str, purpose: str) -> None:
    if not has_extra(extra):
        raise EdgedetError(
            f"{purpose} needs edgedet's '{extra}' extra, which is not installed.\n"
            f"Install it from a clone of edgedet:{install.shown(install.extra(extra))}"
        )
