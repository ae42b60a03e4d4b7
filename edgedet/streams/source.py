"""What every source of frames offers."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgedet.data.images import Fit, ImageFile, Reduced, as_bgr, read_reduced
from edgedet.errors import EdgedetError

SILENCE_S = 10
"""A live source that sends nothing for this long is lost."""


class SourceLostError(EdgedetError):
    """A camera or stream does not answer. It may come back."""


class Picture(ABC):
    """A frame's pixels, converted no sooner and no larger than they are needed."""

    @abstractmethod
    def reduced(self, fit: Fit) -> Reduced: ...

    @abstractmethod
    def whole(self) -> np.ndarray:
        """Upright BGR pixels that belong to the caller."""

    @cached_property
    def image(self) -> np.ndarray:
        return self.whole()


class ArrayPicture(Picture):
    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels = pixels

    def reduced(self, fit: Fit) -> Reduced:
        return read_reduced(self._pixels, fit)

    def whole(self) -> np.ndarray:
        bgr = as_bgr(self._pixels)
        return bgr.copy() if bgr is self._pixels else bgr


class FilePicture(Picture):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: ImageFile | None = None

    @property
    def file(self) -> ImageFile:
        self._file = self._file or ImageFile.read(self._path)
        return self._file

    def reduced(self, fit: Fit) -> Reduced:
        return read_reduced(self.file, fit)

    def whole(self) -> np.ndarray:
        return as_bgr(self.file)


class Shot(NamedTuple):
    """A frame as its source gives it."""

    picture: Picture
    time_s: float | None = None
    """From the start of the file or the connection. None means that it was taken just now."""
    lost_before: int = 0
    """How many frames were lost to damage since the last one."""


class Source(ABC):
    name: str
    """Safe to print."""
    stem: str
    """What to call the files made from it."""
    path: Path | None = None
    """Set for a file. Any other source may turn out to be live."""
    folder = Path()
    """Where a file lies, below the folder that holds all the files that were given."""
    is_video = True
    is_live = False
    """Known by the time of the first frame, as are the rest."""
    fps: float | None = None
    duration_s: float | None = None
    pixel_aspect: Fraction | None = None
    lost_at_end = 0
    """Frames lost to damage after the last good one."""

    @abstractmethod
    def frames(self) -> Generator[Shot, None, None]:
        """Every frame that can be read. Then EdgedetError if any was damaged, or SourceLostError if it went away."""

    def interrupt(self) -> None:  # noqa: B027
        """From another thread, end a wait for the next frame."""


class Still(Source):
    is_video = False
    path: Path

    def __init__(self, path: Path) -> None:
        self.name, self.stem, self.path = str(path), path.stem, path

    def frames(self) -> Generator[Shot, None, None]:
        yield Shot(FilePicture(self.path))
