"""Draws and encodes on a thread of its own, beside the detector."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from edgedet.errors import EdgedetError
from edgedet.files import draft_of
from edgedet.outputs.drawing import draw, save_drawn
from edgedet.outputs.names import Names
from edgedet.runtime.stream import FrameDetections
from edgedet.streams.capture import silence_opencv
from edgedet.streams.source import Source

_MOST_WAITING = 4
_FPS_IF_UNKNOWN = 30
_LONGEST_JPEG_SIDE = 65_500


class PictureWriter:
    """An image becomes a JPEG, and anything else an MP4."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._names, self._worker, self._jobs = Names(folder), ThreadPoolExecutor(1), deque[Future[None]]()
        self._video: _Video | None = None

    def add(self, found: FrameDetections) -> Path:
        while len(self._jobs) >= _MOST_WAITING:
            self._jobs.popleft().result()
        origin = found.origin
        if self._video and self._video.origin is not origin:
            self._finish_video()
        if not origin.is_video:
            path = self._names.new(origin.stem, ".png" if max(found.image.shape) > _LONGEST_JPEG_SIDE else ".jpg")
            self._jobs.append(self._worker.submit(save_drawn, found.image, found, path))
            return path
        video = self._video = self._video or _Video(self._names.new(origin.stem, ".mp4"), origin, found.image)
        self._jobs.append(self._worker.submit(video.write, found))
        return video.path

    def close(self) -> None:
        self._finish_video()
        self._worker.shutdown()
        for job in self._jobs:
            job.result()

    def _finish_video(self) -> None:
        if self._video:
            self._jobs.append(self._worker.submit(self._video.finish))
            self._video = None


class _Video:
    def __init__(self, path: Path, origin: Source, first: np.ndarray) -> None:
        silence_opencv()
        self.path, self.origin, self._frames = path, origin, 0
        self._draft, self._size_wh = draft_of(path).absolute().with_suffix(".mp4"), (first.shape[1], first.shape[0])
        codec = cv2.VideoWriter.fourcc(*"mp4v")  # pip's OpenCV has no H.264 encoder
        self._writer = cv2.VideoWriter(str(self._draft), codec, origin.fps or _FPS_IF_UNKNOWN, self._size_wh)
        if not self._writer.isOpened():
            self._draft.unlink(missing_ok=True)
            raise EdgedetError(f"Cannot write {path}: the folder is not writable, or MP4 cannot hold such frames.")

    def write(self, found: FrameDetections) -> None:
        drawn = draw(found.image, found)  # a stream that comes back may have another size
        self._writer.write(drawn if drawn.shape[1::-1] == self._size_wh else cv2.resize(drawn, self._size_wh))
        self._frames += 1

    def finish(self) -> None:
        """OpenCV's writer reports no error, so the file is read back."""
        self._writer.release()
        written = cv2.VideoCapture(str(self._draft), cv2.CAP_FFMPEG)
        frames = written.get(cv2.CAP_PROP_FRAME_COUNT)
        written.release()
        if frames != self._frames:
            self._draft.unlink(missing_ok=True)
            raise EdgedetError(f"Cannot write {self.path}: it came out incomplete. Is the disk full?")
        self._draft.replace(self.path)
