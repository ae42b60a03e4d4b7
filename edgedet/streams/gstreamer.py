"""A GStreamer pipeline, run by gst-launch-1.0, since pip's OpenCV is built without GStreamer."""

import os
import re
import shlex
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Iterator
from typing import IO

import cv2
import numpy as np

from edgedet.data.images import require_size
from edgedet.errors import EdgedetError
from edgedet.streams.source import Source, without_secrets

_PROGRAM = "gst-launch-1.0"
_SINK = "edgedet_sink"
_CAPS = re.compile(rf"{_SINK}\.GstPad:sink: caps = (.*)")
_STOP_S = 3


class Pipeline(Source):
    stem = "pipeline"

    def __init__(self, description: str) -> None:
        self.name = without_secrets(description)
        if not shutil.which(_PROGRAM):
            raise EdgedetError(f"A pipeline needs {_PROGRAM}: sudo apt install gstreamer1.0-tools")
        try:  # a pipeline written for OpenCV ends in an appsink
            self._words = shlex.split(re.sub(r"!\s*appsink\b[^!]*$", "", description))
        except ValueError as error:
            raise EdgedetError(f"The pipeline '{self.name}' has a quote that is not closed.") from error
        self._process: subprocess.Popen[str] | None = None
        self._size_wh = (0, 0)

    def frames(self) -> Iterator[np.ndarray]:
        reading, writing = os.pipe()
        # Four bytes a pixel, so that rows have no padding.
        sink = f"! videoconvert ! video/x-raw,format=BGRx ! fdsink name={_SINK} fd={writing} sync=false"
        with os.fdopen(reading, "rb") as pipe:
            try:
                self._process = process = subprocess.Popen(
                    [_PROGRAM, "-v", "--", *self._words, *sink.split()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[writing],
                    env={**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": "C"},
                    errors="replace",
                    start_new_session=True,  # Ctrl-C is ours to act on
                )
            finally:
                os.close(writing)
            described, errors, self._size_wh = threading.Event(), deque[str](maxlen=2), (0, 0)
            listener = threading.Thread(target=self._listen, args=(process.stdout, described, errors), daemon=True)
            listener.start()
            try:
                described.wait()
                width, height = self._size_wh
                require_size(self.name, width, height)
                while width and len(frame := pipe.read(width * height * 4)) == width * height * 4:
                    if self._size_wh != (width, height):
                        raise EdgedetError(f"The pipeline '{self.name}' changed its frame size.")
                    yield cv2.cvtColor(np.frombuffer(frame, np.uint8).reshape(height, width, 4), cv2.COLOR_BGRA2BGR)
                listener.join()
                if process.wait() or errors or not width:
                    cause = without_secrets(" ".join(errors)) or "it gave no frame"
                    raise EdgedetError(f"The pipeline '{self.name}' failed: {cause}")
            finally:
                pipe.close()
                self.interrupt()

    def _listen(self, output: IO[str], described: threading.Event, errors: deque[str]) -> None:
        with output:
            for line in output:
                if line.startswith("Pipeline is live"):
                    self.is_live = True
                elif line.startswith(("ERROR", "WARNING: erroneous")):
                    errors.append(line.strip())
                elif (caps := _CAPS.search(line)) and "width" in caps[1]:
                    fields = dict(re.findall(r"(\w+)=\(\w+\)([\d/]+)", caps[1].replace("\\", "")))
                    frames, seconds = map(int, fields.get("framerate", "0/1").split("/"))
                    self._size_wh, self.fps = (int(fields["width"]), int(fields["height"])), frames / seconds or None
                    described.set()
        described.set()

    def interrupt(self) -> None:
        if process := self._process:
            process.terminate()
            try:
                process.wait(_STOP_S)
            except subprocess.TimeoutExpired:
                process.kill()
