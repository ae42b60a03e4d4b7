"""What a SOURCE argument names."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgedet.data.images import is_image, read_image
from edgedet.errors import EdgedetError
from edgedet.streams.capture import VIDEO_SUFFIXES, Capture
from edgedet.streams.gstreamer import Pipeline
from edgedet.streams.source import Source, without_secrets

SourceLike = str | Path | int


class Still(Source):
    is_video = False

    def __init__(self, path: Path) -> None:
        self.name, self.stem, self._path = str(path), path.stem, path

    def frames(self) -> Iterator[np.ndarray]:
        yield read_image(self._path)


def find_sources(given: SourceLike) -> list[Source]:
    """A file that exists wins over any other reading of its name."""
    text = str(given)
    if camera := re.fullmatch(r"/dev/video(\d+)", text):
        return [Capture(int(camera[1]))]
    if not isinstance(given, int) and glob.glob(glob.escape(text)):  # noqa: PTH207  (a URL is too long for stat)
        return _files([Path(text)], text)
    if re.fullmatch(r"\d{1,3}", text):
        return [Capture(int(text))]
    if re.match(r"(rtsps?|rtmps?|https?|udp|tcp|rtp|srt)://", text, re.IGNORECASE):
        return [Capture(text)]
    if re.match(r"\s*\w+(src|bin\d?)(\s|!|$)", text) or " ! " in text:
        return [Pipeline(text)]
    if matches := sorted(map(Path, glob.glob(text, recursive=True))):  # noqa: PTH207  (the pattern may be absolute)
        return _files([each for each in matches if each.is_dir() or _is_media(each)], text)
    raise EdgedetError(
        f"{without_secrets(text)} does not exist. Give an image, a video, a folder, a pattern such as 'shots/*.jpg', "
        "a camera's number, a URL or a GStreamer pipeline."
    )


def _files(paths: list[Path], given: str) -> list[Source]:
    below = (sorted(filter(_is_media, path.rglob("*"))) if path.is_dir() else [path] for path in paths)
    files = dict.fromkeys(file for each in below for file in each)
    if not files:
        raise EdgedetError(f"{given} holds no images or videos.")
    return [Capture(file) if file.suffix.lower() in VIDEO_SUFFIXES else Still(file) for file in files]


def _is_media(path: Path) -> bool:
    is_video = path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")
    return (is_video or is_image(path)) and not path.is_dir()
