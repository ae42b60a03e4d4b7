"""What every source of frames offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

_SECRETS = (
    (re.compile(r"(://[^:/@\s]*:).*@", re.DOTALL), r"\1***@"),  # to the last @, as a password may hold one
    (re.compile(r"""((?:pw|pwd|pass\w*|token|key|secret|auth)\s*=\s*)("[^"]*"|'[^']*'|[^&\s]*)""", re.I), r"\1***"),
)


def without_secrets(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text


class Source(ABC):
    name: str
    """Safe to print."""
    stem: str
    """What to call the files made from it."""
    is_video = True
    is_live = False
    """Known by the time of the first frame, as is `fps`."""
    fps: float | None = None

    @abstractmethod
    def frames(self) -> Iterator[np.ndarray]:
        """BGR frames to the end. A source that is lost or damaged raises EdgedetError; a live one may be read again."""

    def interrupt(self) -> None:  # noqa: B027
        """From another thread, end a wait for the next frame."""
