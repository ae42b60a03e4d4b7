"""H.264 in a fragmented MP4 file, which plays however the run ends: on a kill or a full disk too."""

import os
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from edgedet.errors import EdgedetError
from edgedet.files import writing
from edgedet.outputs.drawing import Drawing
from edgedet.outputs.yuv import YuvCanvas
from edgedet.runtime.frames import FrameDetections
from edgedet.streams.video import VideoPicture

_TICKS_PER_S = 90_000
_FPS_IF_UNKNOWN = 25
_KEY_FRAME_EVERY_S = 2
_MP4 = {"movflags": "empty_moov+delay_moov+default_base_moof", "frag_duration": "500000", "flush_packets": "1"}
_BT601, _BT709, _LIMITED_RANGE = 6, 1, 1


class VideoWriter:
    """Writes into `path`, an empty file that the caller has claimed."""

    def __init__(self, path: Path, first: FrameDetections) -> None:
        origin, size_wh = first.origin, first.size_wh
        self.path, self._file, self._size_wh = path, _Fragments(path), size_wh
        fps = Fraction(origin.fps or _FPS_IF_UNKNOWN).limit_denominator(1001)
        self._container = av.open(self._file, "w", "mp4", container_options=_MP4)
        # A live source gets no frame threads, as the frames that they hold back would be lost in a kill.
        options = {"preset": "ultrafast", "crf": "23"} | ({"tune": "zerolatency"} if origin.is_live else {})
        self._stream = stream = self._container.add_stream("libx264", fps, options)
        coder = stream.codec_context
        coder.width, coder.height = (side + side % 2 for side in size_wh)  # H.264 needs even sides
        stream.time_base = coder.time_base = Fraction(1, _TICKS_PER_S)
        coder.pix_fmt, coder.thread_type = "yuv420p", "SLICE" if origin.is_live else "FRAME"
        coder.gop_size = max(1, round(_KEY_FRAME_EVERY_S * fps))
        coder.colorspace, coder.color_range = _BT601, _LIMITED_RANGE  # as OpenCV converts
        coder.color_primaries = coder.color_trc = _BT709
        if source := _plain_yuv(first):  # its pixels pass through, so their meaning must too
            for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
                setattr(coder, name, getattr(source, name))
        if origin.pixel_aspect:
            coder.sample_aspect_ratio = origin.pixel_aspect
        self._frame_ticks, self._last_tick = round(_TICKS_PER_S / fps), -1
        self._held: av.Packet | None = None

    def write(self, drawing: Drawing) -> None:
        source = _plain_yuv(drawing.found)
        if source and drawing.found.size_wh == self._size_wh:
            canvas = YuvCanvas(source)
            drawing.draw_on(canvas)
            frame = canvas.frame
        else:
            frame = self._converted(drawing.render())
        frame.pts = self._last_tick = max(round((drawing.found.time_s or 0) * _TICKS_PER_S), self._last_tick + 1)
        self._encode(frame)

    def _converted(self, bgr: np.ndarray) -> av.VideoFrame:
        if bgr.shape[1::-1] != self._size_wh:  # a stream that comes back may have another size
            bgr = cv2.resize(bgr, self._size_wh)
        if len(bgr) % 2 or bgr.shape[1] % 2:
            bgr = cv2.copyMakeBorder(bgr, 0, len(bgr) % 2, 0, bgr.shape[1] % 2, cv2.BORDER_REPLICATE)
        planes: np.ndarray = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
        return av.VideoFrame.from_ndarray(planes, "yuv420p")

    def close(self) -> None:
        try:
            if self._last_tick >= 0 and not self._file.has_failed:
                self._encode(None)
        finally:
            with suppress(av.FFmpegError):
                self._container.close()
            self._file.close()

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            for packet in self._stream.encode(frame):
                self._mux(packet)
            if frame is None:
                self._mux(None)
        except av.FFmpegError as error:
            self._file.has_failed = True
            size = "x".join(map(str, self._size_wh))
            raise EdgedetError(f"Cannot write {self.path} as H.264 of {size}: {error.strerror}.") from error
        self._file.commit()

    def _mux(self, following: av.Packet | None) -> None:
        """A packet is held until the next one tells how long it lasts."""
        packet, self._held = self._held, following
        if packet is not None:
            packet.duration = self._frame_ticks if following is None else (following.pts or 0) - (packet.pts or 0)
            self._container.mux(packet)


def _plain_yuv(found: FrameDetections) -> av.VideoFrame | None:
    return found.picture.plain_yuv if isinstance(found.picture, VideoPicture) else None


class _Fragments:
    """Takes the muxer's output, and keeps only whole fragments on the disk."""

    def __init__(self, path: Path) -> None:
        self._path, self._waiting, self._size, self.has_failed = path, bytearray(), 0, False
        with writing(path):
            self._file = path.open("wb", buffering=0)

    def write(self, content: bytes) -> int:
        self._waiting += content
        return len(content)

    def commit(self) -> None:
        content, self._waiting = memoryview(self._waiting), bytearray()
        if self.has_failed:
            return
        try:
            while content:
                content = content[self._file.write(content) :]
            self._size = self._file.tell()
        except OSError as error:
            self.has_failed = True
            with suppress(OSError):
                self._file.truncate(self._size)
            kept = " What was written before still plays." if self._size else ""
            raise EdgedetError(f"Cannot write {self._path}: {error.strerror}.{kept}") from error

    def close(self) -> None:
        try:
            with writing(self._path), self._file:
                self.commit()
                os.fsync(self._file.fileno())
        finally:
            if not self._size:
                self._path.unlink(missing_ok=True)
