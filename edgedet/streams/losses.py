"""Accounts for every frame of a video, by comparing what its decoder was given with what came out."""

import heapq
from collections.abc import Iterator
from fractions import Fraction

import av

_SOMETIMES_NO_FRAME = ("vp8", "mpeg4", "theora")  # a sound packet of these may hold no frame
_MAY_LOSE_UNSEEN = ("mpegts", "mpeg", "asf")
_MOST_WAITING = 256  # far more than any decoder holds back


class Losses:
    def __init__(self, stream: av.VideoStream, step_s: float) -> None:
        self.time_base, self._step_s = stream.time_base or Fraction(1), step_s
        self.frames = self._before_first_key = 0
        container, codec = stream.container.format.name, stream.codec_context.codec.canonical_name
        self._hides_losses, self._unexplained = container in _MAY_LOSE_UNSEEN, 0
        self._is_avi = container == "avi"
        # An AVI file has no times, only places, and FFmpeg's guess at them is out of order where there are B-frames.
        self.has_order = not (self._is_avi and stream.codec_context.has_b_frames)
        self._is_one_to_one = codec not in _SOMETIMES_NO_FRAME
        self._stated = stream.frames if container.startswith(("mov", "avi")) else 0
        self.waiting: list[int] = []
        """A heap of the times of packets that have given no frame yet."""
        self._packets = self._lost = self._flawed = self._failures = self._skips = self._frames_to_watch = 0
        self._has_key, self.last_pts, self._last_dts = False, 0, 0

    def expect(self, packet: av.Packet) -> None:
        """Note a packet on its way into the decoder."""
        if not packet.size:
            return
        # In an AVI file, the empty places of frames that a camera left out count among the stated frames.
        self._packets = (packet.dts if self._is_avi and packet.dts is not None else self._packets) + 1
        self._has_key = self._has_key or packet.is_keyframe
        if packet.dts is not None:
            if (self._last_dts - packet.dts) * self.time_base > 1:  # two recordings were joined here
                self.waiting.clear()
            self._last_dts = packet.dts
        if packet.is_corrupt:
            self.note_skip()
        if packet.pts is not None and self.has_order and not packet.is_discard:
            heapq.heappush(self.waiting, packet.pts)
            if len(self.waiting) > _MOST_WAITING:
                heapq.heappop(self.waiting)
                self._lost += self._has_key
                self._before_first_key += not self._has_key

    def note_failure(self) -> None:
        """The decoder refused a packet."""
        self._failures += self._has_key

    def note_skip(self, within: int = 4) -> None:
        """Part of the container could not be read. A gap in time that follows is a loss, not a change of rate."""
        self._skips, self._frames_to_watch = self._skips + 1, max(self._frames_to_watch, len(self.waiting) + within)

    def before(self, frame: av.VideoFrame) -> int:
        """Note a decoded frame, and give the number that were lost since the last one."""
        self._is_one_to_one &= not frame.interlaced_frame  # each field may be a packet
        self._flawed += frame.is_corrupt
        passed = 0
        while frame.pts is not None and frame.pts in self.waiting:
            passed += heapq.heappop(self.waiting) < frame.pts
        lost = passed if self._is_one_to_one or self._failures else 0
        if frame.pts is not None:
            if self.frames and (self._frames_to_watch or self._hides_losses):
                gap = max(lost, round((frame.pts - self.last_pts) * self.time_base / self._step_s) - 1)
                lost = gap if self._frames_to_watch else lost
                self._unexplained += gap - lost
            self.last_pts = frame.pts
        if self.frames or self._failures or self._skips:
            self._lost += lost
        else:
            self._before_first_key += lost
        self.frames, self._frames_to_watch = self.frames + 1, max(0, self._frames_to_watch - 1)
        return lost

    def at_end(self) -> int:
        """The number of frames that were lost after the last one."""
        undecoded = len(self.waiting) if self._is_one_to_one or self._failures else 0
        lost = max(undecoded + max(0, self._stated - self._packets), self._failures - self._lost)
        self._lost += lost
        return lost

    def doubts(self) -> Iterator[str]:
        """What the user should know, though the video may be sound."""
        if self._before_first_key and self.frames:
            yield f"starts before a key frame, so its first {self._before_first_key} frames cannot be decoded"
        if self._unexplained:
            yield f"has gaps in time. Unless its frame rate varies, {self._unexplained:,} frames are missing"

    def describe(self) -> str:
        """What went wrong, or nothing if the video is sound."""
        if self.frames and not (self._lost or self._flawed or self._skips):
            return ""
        parts = [f"{self.frames:,} frames were read"]
        if self._lost:
            parts.append(f"{self._lost:,} lost")
        if self._flawed:
            parts.append(f"{self._flawed:,} decoded with errors")
        if self._skips and not self._lost:
            parts.append("part of the file could not be read")
        return ", ".join(parts)
