"""Saves drawn images and videos, on threads of their own beside the detector."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from edgedet.devices.cpu import usable_cores
from edgedet.files import write_whole, writing
from edgedet.outputs.background import Background
from edgedet.outputs.drawing import Drawing, encoded
from edgedet.outputs.names import Names, release
from edgedet.runtime.frames import FrameDetections
from edgedet.streams.source import Source

_LONGEST_JPEG_SIDE = 65_500
_MOST_THREADS = 4


class PictureWriter:
    """An image becomes a JPEG, and anything else an MP4. Several runs may share one folder."""

    def __init__(self, folder: Path) -> None:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        self._names, self._images = Names(folder), Background(min(usable_cores(), _MOST_THREADS))
        self._recordings: dict[Source, _Recording] = {}

    def add(self, found: FrameDetections) -> Path:
        origin = found.origin
        if not origin.is_video:
            path = self._names.hold(origin.stem, ".png" if max(found.size_wh) > _LONGEST_JPEG_SIDE else ".jpg")
            self._images.run(_save_image, Drawing.of(found), path)
            return path
        if origin not in self._recordings:
            self._recordings[origin] = _Recording(self._names.new(origin.stem, ".mp4"), found)
        return self._recordings[origin].add(found)

    def end(self, origin: Source) -> None:
        """Finish one source's video."""
        if recording := self._recordings.pop(origin, None):
            recording.close()

    def close(self) -> None:
        with ExitStack() as finishing:  # one failure must not keep the others from finishing
            finishing.callback(self._images.close)
            for origin in self._recordings:
                finishing.callback(self.end, origin)


class _Recording:
    def __init__(self, path: Path, first: FrameDetections) -> None:
        from edgedet.outputs.video import VideoWriter  # only now, as PyAV is slow to import

        self._video, self._background = VideoWriter(path, first), Background()

    def add(self, found: FrameDetections) -> Path:
        self._background.run(self._video.write, Drawing.of(found))
        return self._video.path

    def close(self) -> None:
        try:
            self._background.close()
        finally:
            self._video.close()


def _save_image(drawing: Drawing, path: Path) -> None:
    try:
        write_whole(path, encoded(drawing.render(), path.suffix), sync=False)
    finally:
        release(path)
