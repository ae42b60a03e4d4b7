"""Video files and URLs, through PyAV."""

import logging
import math
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from edgedet.data.images import MOST_PIXELS, Fit, Reduced, read_reduced, reduction, require_size
from edgedet.errors import EdgedetError
from edgedet.streams.losses import Losses
from edgedet.streams.redaction import safe_url
from edgedet.streams.source import SILENCE_S, ArrayPicture, Picture, Shot, Source, SourceLostError

log = logging.getLogger(__name__)

DECODER_THREADS = 0
"""0 leaves the number to FFmpeg."""

_FASTEST_FPS, _USUAL_FPS = 1000, 25
_URL_OPTIONS = {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000", "fpsprobesize": "0"}
# Before 19, which Python 3.10 cannot have, PyAV refuses a file whose tags are not UTF-8 unless told otherwise.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_UNTIMED_STREAMS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")  # FFmpeg makes up their times
_PLAYLISTS = ("hls", "dash")
_SKIP_QUIETLY = ("matroska", "flv", "asf")
_FRAMES_READ_AT_OPENING = 64
_scalers = threading.local()


class VideoPicture(Picture):
    def __init__(self, frame: av.VideoFrame) -> None:
        self._frame, self._turns = frame, round(frame.rotation / 90) % 4

    @property
    def plain_yuv(self) -> av.VideoFrame | None:
        """The decoder's frame, if an H.264 encoder could take it as it is."""
        frame = self._frame
        return None if frame.format.name != "yuv420p" or self._turns or frame.width % 2 or frame.height % 2 else frame

    def reduced(self, fit: Fit) -> Reduced:
        """A large frame is averaged down and converted in one step, which takes less than the conversion alone."""
        order = -1 if self._turns % 2 else 1
        width, height = (self._frame.width, self._frame.height)[::order]
        if reduction((width, height), fit) == 1:
            return read_reduced(self.whole(), fit)
        small_wh = fit((width, height)) if callable(fit) else fit
        return Reduced(self._converted("small", *small_wh[::order]), (width, height))

    def whole(self) -> np.ndarray:
        bgr = self._converted("whole", self._frame.width, self._frame.height)
        return bgr.copy() if self._frame.format.name == "bgr24" else bgr

    def _converted(self, purpose: str, width: int, height: int) -> np.ndarray:
        # A scaler is slow to set up and is not thread-safe, so each thread keeps one for each purpose.
        scaler = vars(_scalers).setdefault(purpose, VideoReformatter())
        bgr = scaler.reformat(self._frame, width, height, "bgr24", interpolation="AREA", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(bgr, self._turns) if self._turns else bgr)

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayPicture, (self.whole(),)


class Video(Source):
    def __init__(self, target: Path | str) -> None:
        if isinstance(target, Path):
            self.name, self.stem, self.path = str(target), target.stem, target
            self._target = str(target.absolute())  # so that FFmpeg takes no part of the name for a protocol
        else:
            scheme, rest = target.split(":", 1)
            self.name, self.stem, self._target = safe_url(target), "stream", f"{scheme.lower()}:{rest}"

    def frames(self) -> Generator[Shot, None, None]:
        _listen_to_ffmpeg()
        with av.logging.Capture() as messages:  # opening reads ahead, so it may meet damage
            container = self._open()
        with container:
            stream = self._describe(container)
            step_s = 1 / (self.fps or _USUAL_FPS)
            clock, losses = _Clock(step_s), Losses(stream, step_s)
            if _tell_of_a_skip(messages, container):
                losses.note_skip(_FRAMES_READ_AT_OPENING)
            is_timed = not (self.is_live and container.format.name in _UNTIMED_STREAMS)
            with closing(self._decode(container, stream, losses)) as frames:
                for frame in frames:
                    require_size(self.name, frame.width, frame.height)
                    lost = losses.before(frame)
                    stamp = frame.pts if losses.has_order else frame.dts
                    stamp_s = None if stamp is None else float(stamp * losses.time_base)
                    yield Shot(_picture(frame), clock.time_of(stamp_s, lost) if is_timed else None, lost)
            if self.is_live:
                raise SourceLostError(f"{self.name} {'stopped sending' if losses.frames else 'gave no frame'}.")
            self.lost_at_end = losses.at_end()
        for doubt in losses.doubts():
            log.warning("%s %s.", self.name, doubt)
        if damage := losses.describe():
            raise EdgedetError(f"{self.name} is cut off or damaged: {damage}.")

    def _open(self) -> InputContainer:
        try:
            if self.path:
                return av.open(self._target, options={"flv_full_metadata": "1"}, **_LENIENT_TAGS)
            return av.open(self._target, options=_URL_OPTIONS, timeout=SILENCE_S, **_LENIENT_TAGS)
        except av.FFmpegError as error:  # not chained, as it holds the URL
            if not self.path:
                cause = f"no answer in {SILENCE_S} s" if isinstance(error, av.ExitError) else error.strerror
                raise SourceLostError(f"Cannot open {self.name}: {cause}.") from None
            is_unreadable = isinstance(error, PermissionError | FileNotFoundError)
            cause = error.strerror if is_unreadable else "it is empty, cut off or not a video"
            raise EdgedetError(f"Cannot open {self.name}: {cause}.") from None

    def _describe(self, container: InputContainer) -> av.VideoStream:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise EdgedetError(f"{self.name} holds no video.")
        if (decoder := stream.codec_context) is None:
            raise EdgedetError(f"{self.name} is in a codec that FFmpeg cannot decode. Convert it to H.264.")
        require_size(self.name, decoder.width, decoder.height)
        rate = stream.guessed_rate or stream.average_rate
        self.fps = float(rate) if rate and rate < _FASTEST_FPS else None
        self.duration_s = container.duration / av.time_base if container.duration else None
        aspect = stream.sample_aspect_ratio
        self.pixel_aspect = Fraction(aspect.numerator, aspect.denominator) if aspect else None
        has_size = (container.size or 0) > 0 and container.format.name not in _PLAYLISTS
        self.is_live = not (self.path or self.duration_s or stream.frames or has_size)
        decoder.thread_type = "SLICE" if self.is_live else "AUTO"  # each frame thread holds back a frame
        decoder.thread_count = DECODER_THREADS
        decoder.options = {"max_pixels": str(MOST_PIXELS)}
        return stream

    def _decode(
        self, container: InputContainer, stream: av.VideoStream, losses: Losses
    ) -> Generator[av.VideoFrame, None, None]:
        decoder = stream.codec_context
        try:
            for packet in _packets(container, stream, losses):
                losses.expect(packet)
                try:
                    yield from decoder.decode(packet if packet.size else None)
                except av.FFmpegError:
                    losses.note_failure()
        finally:
            decoder.flush_buffers()  # idle threads cannot then wait for Python while Python waits for them
        if self.path and losses.waiting:
            yield from self._tail(stream.index, losses.last_pts, set(losses.waiting))
        stated_size = container.metadata.get("filesize", "") if container.format.name == "flv" else ""
        if stated_size.isdecimal() and int(stated_size) > (container.size or math.inf):
            losses.note_skip()

    def _tail(self, index: int, after_pts: int, wanted: set[int]) -> Iterator[av.VideoFrame]:
        """Decode the end again on one thread. With several, a bad packet there takes the good ones after it along."""
        with self._open() as container, suppress(av.FFmpegError):
            stream = container.streams[index]
            assert stream.codec_context
            stream.codec_context.thread_count = 1
            container.seek(after_pts, stream=stream)
            for packet in container.demux(stream):
                with suppress(av.FFmpegError):
                    frames: list[Any] = packet.decode()
                    yield from (frame for frame in frames if frame.pts in wanted)


def _packets(container: InputContainer, stream: av.VideoStream, losses: Losses) -> Iterator[av.Packet]:
    """The stream's packets as far as they can be read, and then an empty one, which drains the decoder."""
    packets = container.demux(stream)
    while True:
        try:
            with av.logging.Capture() as messages:
                packet = next(packets, None)
        except av.FFmpegError:
            losses.note_skip()
            break
        if _tell_of_a_skip(messages, container):
            losses.note_skip()
        if packet is None:
            break
        if packet.size:
            yield packet
    yield av.Packet()


def _listen_to_ffmpeg() -> None:
    """Some of FFmpeg's readers skip damage, and tell only the log. PyAV turns the log off by default."""
    if av.logging.get_level() is None:
        logging.getLogger("libav").addHandler(logging.NullHandler())
        logging.getLogger("libav").propagate = False  # its messages repeat URLs
        av.logging.set_skip_repeated(False)
        av.logging.set_level(av.logging.WARNING)


def _tell_of_a_skip(messages: list[tuple[int, str, str]], container: InputContainer) -> bool:
    return any(
        text.startswith("Packet corrupt") or (level <= av.logging.ERROR and origin.startswith(_SKIP_QUIETLY))
        for level, origin, text in messages
        if origin == container.format.name
    )


def _picture(frame: av.VideoFrame) -> Picture:
    if frame.format.name.startswith("gray") and frame.format.components[0].bits > 8:  # a thermal camera's
        return ArrayPicture(frame.to_ndarray(format="gray16le"))
    return VideoPicture(frame)


class _Clock:
    """Seconds from the first frame, which always rise, though a file's own may be missing or start again."""

    def __init__(self, step_s: float) -> None:
        self._step_s, self._offset_s = step_s, 0.0
        self._last_s: float | None = None

    def time_of(self, stamp_s: float | None, lost: int) -> float:
        expected_s = (0 if self._last_s is None else self._last_s + self._step_s) + lost * self._step_s
        if stamp_s is None:
            self._last_s = expected_s
            return expected_s
        if self._last_s is None or stamp_s + self._offset_s < self._last_s - 1:
            self._offset_s = expected_s - stamp_s
        self._last_s = max(stamp_s + self._offset_s, 0 if self._last_s is None else self._last_s + 1e-3)
        return self._last_s
