"""A GStreamer pipeline, run by gst-launch-1.0, since pip's OpenCV is built without GStreamer."""

import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Generator
from io import FileIO
from typing import IO

import numpy as np

from edgedet.data.images import require_size
from edgedet.errors import EdgedetError
from edgedet.streams.redaction import safe_pipeline, without_settings
from edgedet.streams.source import SILENCE_S, ArrayPicture, Shot, Source, SourceLostError

START_S = 30

_PROGRAM = "gst-launch-1.0"
_SINK = "edgedet_sink"
_CAPS = re.compile(rf"{_SINK}\.GstPad:sink: caps = (.*)")
_WRONG = "WARNING: erroneous"
_ERRORS = ("ERROR", _WRONG, "Error generated")  # a Jetson's camera prints the last, and then ends as if all were well
_STOP_S, _USUAL_FPS = 3, 25


class Pipeline(Source):
    stem = "pipeline"

    def __init__(self, description: str) -> None:
        if not shutil.which(_PROGRAM):
            raise EdgedetError(f"A pipeline needs {_PROGRAM}: sudo apt install gstreamer1.0-tools")
        try:  # a pipeline written for OpenCV ends in an appsink
            self._words = shlex.split(re.sub(r"!\s*appsink\b[^!]*$", "", description))
        except ValueError:
            raise EdgedetError("The pipeline has a quote that is not closed.") from None
        self.name = safe_pipeline(self._words)
        self._process: subprocess.Popen[str] | None = None
        self._size_wh = (0, 0)

    def frames(self) -> Generator[Shot, None, None]:
        reading, writing = os.pipe()
        with FileIO(reading) as pipe:
            try:
                self._process = process = self._launch(writing)
            finally:
                os.close(writing)
            described, errors, self._size_wh = threading.Event(), deque[str](maxlen=2), (0, 0)
            listener = threading.Thread(target=self._listen, args=(process.stdout, described, errors), daemon=True)
            listener.start()
            try:
                if not described.wait(START_S):
                    raise self._failure(errors, f"it gave no frame in {START_S} s")
                size_wh, count = self._size_wh, 0
                require_size(self.name, *size_wh)
                while size_wh[0] and (pixels := self._read(pipe, size_wh, errors, count)) is not None:
                    if self._size_wh != size_wh:
                        raise self._failure(errors, "its frame size changed")
                    yield Shot(ArrayPicture(pixels), None if self.is_live else count / (self.fps or _USUAL_FPS))
                    count += 1
                listener.join()
                if process.wait() or errors or not count:
                    raise self._failure(errors, "it ended early" if count else "it gave no frame")
            finally:
                pipe.close()
                self.interrupt()

    def _launch(self, descriptor: int) -> "subprocess.Popen[str]":
        # Four bytes a pixel, so that rows have no padding.
        sink = f"! videoconvert ! video/x-raw,format=BGRx ! fdsink name={_SINK} fd={descriptor} sync=false"
        return subprocess.Popen(
            [_PROGRAM, "-v", "--", *self._words, *sink.split()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[descriptor],
            env={**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": "C"},
            errors="replace",
            start_new_session=True,  # Ctrl-C is ours to act on
        )

    def _read(self, pipe: FileIO, size_wh: tuple[int, int], errors: deque[str], count: int) -> np.ndarray | None:
        """The next frame, or None at the end."""
        pixels = np.empty((size_wh[1], size_wh[0], 4), np.uint8)
        left, patience_s = pixels.data.cast("B"), max(SILENCE_S if count else START_S, 3 / (self.fps or 1))
        while left:
            if self.is_live and not select.select([pipe], [], [], patience_s)[0]:
                raise self._failure(errors, f"it gave no frame in {patience_s:g} s")
            if not (size := pipe.readinto(left)):
                return None
            left = left[size:]
        return pixels

    def _failure(self, errors: deque[str], otherwise: str) -> EdgedetError:
        told = " ".join(errors)
        cause = without_settings(told, self._words).rstrip(".") or otherwise
        return (EdgedetError if _WRONG in told else SourceLostError)(f"The pipeline '{self.name}' failed: {cause}.")

    def _listen(self, output: IO[str], described: threading.Event, errors: deque[str]) -> None:
        with output:
            for line in output:
                if line.startswith("Pipeline is live"):
                    self.is_live = True
                elif line.startswith(_ERRORS):
                    errors.append(line.strip())
                elif (caps := _CAPS.search(line)) and "width" in caps[1]:
                    fields = dict(re.findall(r"(\w+)=\(\w+\)([\d/]+)", caps[1].replace("\\", "")))
                    frames, seconds = map(int, fields.get("framerate", "0/1").split("/"))
                    self._size_wh, self.fps = (int(fields["width"]), int(fields["height"])), frames / seconds or None
                    described.set()
        described.set()

    def interrupt(self) -> None:
        if process := self._process:
            process.send_signal(signal.SIGINT)  # SIGTERM can leave a Jetson's camera stuck
            try:
                process.wait(_STOP_S)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
