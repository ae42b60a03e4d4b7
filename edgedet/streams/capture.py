"""Video files, cameras and URLs, through OpenCV."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from edgedet.data.images import require_size
from edgedet.errors import EdgedetError
from edgedet.streams.source import Source, without_secrets

VIDEO_SUFFIXES = frozenset(".mp4 .m4v .mov .avi .mkv .webm .mpg .mpeg .ts .mts .wmv .flv .h264 .h265".split())  # noqa: SIM905
_TIMEOUT_MS = 10_000
_FASTEST_FPS = 1000
_LEAST_SHARE_READ = 0.9  # a container's length is only an estimate


def silence_opencv() -> None:
    """Its messages, and FFmpeg's, repeat a URL with its password."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class Capture(Source):
    def __init__(self, target: Path | int | str) -> None:
        self._target = target
        if isinstance(target, Path):
            self.name, self.stem = str(target), target.stem
        elif isinstance(target, int):
            self.name, self.stem = f"camera {target}", f"camera-{target}"
        else:
            self.name, self.stem = without_secrets(target), "stream"

    def frames(self) -> Iterator[np.ndarray]:
        capture = self._open()
        try:
            if not capture.isOpened():
                is_file = isinstance(self._target, Path)
                cause = "it is empty, cut off or not a video" if is_file else "it does not answer, or refuses access"
                raise EdgedetError(f"Cannot open {self.name}: {cause}.")
            sides = (int(capture.get(each)) for each in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
            require_size(self.name, *sides)
            fps, expected = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
            self.fps = fps if 0 < fps < _FASTEST_FPS else None
            self.is_live = not isinstance(self._target, Path) and expected <= 0
            count, reached_s = 0, 0.0
            while (frame := capture.read()[1]) is not None:
                count, reached_s = count + 1, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                yield frame
            if self.is_live:
                raise EdgedetError(f"{self.name} stopped sending.")
            if not count or max(count, reached_s * fps + 1) < _LEAST_SHARE_READ * expected:
                raise EdgedetError(f"{self.name} is cut off or damaged after {count} frames.")
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        silence_opencv()
        if isinstance(self._target, int):
            return cv2.VideoCapture(self._target)
        if isinstance(self._target, Path):  # absolute, so that FFmpeg takes no part of the name for a protocol
            return cv2.VideoCapture(str(self._target.absolute()), cv2.CAP_FFMPEG)
        settings = {
            cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: _TIMEOUT_MS,
            cv2.CAP_PROP_READ_TIMEOUT_MSEC: _TIMEOUT_MS,
            cv2.CAP_PROP_N_THREADS: 1,  # each further thread holds back a frame
        }
        return cv2.VideoCapture(self._target, cv2.CAP_FFMPEG, [each for pair in settings.items() for each in pair])
