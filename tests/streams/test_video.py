"""Reading video: times, rotation, depth, and an account of every frame."""

import pickle
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edgedet import EdgedetError
from edgedet.data.images import read_reduced
from tests.streams.clips import Squares, cats, encode, frames_in, shots_in, write_video

SOUND = {
    "a.mp4": {},
    "a.mkv": {},
    "a.ts": {},
    "a.flv": {},
    "a.h264": {"fps": 25},
    "a.avi": {},
    "b-frames.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "a.mpg": {"codec": "mpeg2video", "fps": 25, "options": {"bf": "2"}},
    "a.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime"}},
    "a.wmv": {"codec": "wmv2"},
    "hevc.mov": {"codec": "libx265", "options": {"x265-params": "log-level=none", "preset": "ultrafast"}},
    "10-bit.mp4": {"pix_fmt": "yuv420p10le"},
    "interlaced.mts": {"options": {"flags": "+ildct"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
}


def read(path):
    errors = []
    return list(Squares().stream(path, on_error=errors.append)), " ".join(map(str, errors))


def packets_of(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def overwrite(path, start, size):
    content = bytearray(path.read_bytes())
    content[start : start + size] = b"\xff" * size
    path.write_bytes(content)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_file_gives_every_frame_at_its_time(name):
    frames, error = read(write_video(Path(name), 20, **SOUND[name]))
    assert not error and [(each.frame, each.dropped) for each in frames] == [(number, 0) for number in range(20)]
    np.testing.assert_allclose([each.time_s for each in frames], np.arange(20) / SOUND[name].get("fps", 10), atol=2e-3)
    assert cv2.absdiff(frames[3].image, cats(4)[3]).mean() < 8


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_a_variable_rate_is_no_loss(name):
    times = [0, 0.04, 0.08, 0.5, 0.54, 2, 2.04, 2.08]
    frames, error = read(encode(Path(name), cats(8), fps=25, times=times))
    assert not error and frames[-1].dropped == 0 and [each.time_s for each in frames] == pytest.approx(times)


def test_a_title_that_is_not_utf8_does_not_stop_a_video():
    path = write_video(Path("a.mkv"), setup=lambda container: container.metadata.update(title="Cafe"))
    path.write_bytes(path.read_bytes().replace(b"Cafe", "Café".encode("latin-1")))
    frames, error = read(path)
    assert len(frames) == 12 and not error


def test_longer_sound_is_no_damage():
    def add_sound(container):
        sound = container.add_stream("pcm_s16le", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 40_000), np.int16), "s16", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux(sound.encode(frame))

    frames, error = read(write_video(Path("a.mkv"), setup=add_sound))
    assert len(frames) == 12 and not error


def test_times_go_on_rising_where_two_recordings_were_joined():
    Path("both.ts").write_bytes(write_video(Path("a.ts"), 32).read_bytes() * 2)
    frames, _ = read("both.ts")
    assert [each.time_s for each in frames] == pytest.approx(np.arange(64) / 10) and frames[-1].dropped == 0


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "mjpeg.avi"])
@pytest.mark.parametrize("place", [1, 17, 33, 39])
@pytest.mark.parametrize("threads", [1, 12])
def test_one_bad_packet_loses_one_frame_and_is_reported(name, place, threads, monkeypatch):
    monkeypatch.setattr("edgedet.streams.video.DECODER_THREADS", threads)
    path = write_video(Path(name), 40, **SOUND.get(name) or {"options": {"g": "1"}})
    start, size = packets_of(path)[place]
    overwrite(path, start + 4 * (name == "a.mkv"), size)
    frames, error = read(path)
    assert [each.frame for each in frames] == [number for number in range(40) if number != place]
    assert frames[-1].dropped + frames[-1].origin.lost_at_end == 1 and "39 frames were read, 1 lost" in error


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv", "b-frames.avi", "a.webm", "hevc.mov"])
def test_no_frame_goes_missing_in_silence(name, monkeypatch):
    warned = []
    monkeypatch.setattr("edgedet.streams.video.log.warning", lambda *parts: warned.append(parts))
    muxer = {"movflags": "faststart"} if name.endswith(("mp4", "mov")) else None
    path = write_video(Path(name), 60, muxer=muxer, **SOUND[name])
    content, starts, losses = path.read_bytes(), [start for start, _ in packets_of(path)], 0
    for start in starts[2::6]:
        for is_cut in (False, True) if name != "a.ts" else (False,):  # nothing tells how long a .ts file should be
            path.write_bytes(content[: start + 9] if is_cut else content)
            overwrite(path, start - 4, 0 if is_cut else min(200, len(content) - start))
            frames, error = read(path)
            losses += len(frames) < 60
            assert len(frames) == 60 or name in error + str(warned), (start, is_cut, len(frames))
            warned.clear()
    assert losses > 3


@pytest.mark.parametrize("threads", [2, 12])
def test_the_reported_cases(real_data, threads, monkeypatch):
    monkeypatch.setattr("edgedet.streams.video.DECODER_THREADS", threads)
    cases = real_data / "cases/video"
    frames, error = read(cases / "one-lost-packet.mp4")
    assert (len(frames), frames[-1].frame, frames[-1].dropped) == (99, 99, 1) and "1 lost" in error
    frames, error = read(cases / "variable-rate.mkv")
    assert (len(frames), frames[30].time_s, frames[-1].time_s, error) == (40, 1, 2.8, "")
    frames, error = read(cases / "longer-sound.mkv")
    assert (len(frames), error) == (60, "")


def test_a_recording_that_starts_between_key_frames_is_not_damaged():
    path = write_video(Path("a.ts"), 40, options={"g": "10", "bf": "0", "sc_threshold": "0"})
    content, packets = path.read_bytes(), packets_of(path)
    path.write_bytes(content[: packets[0][0]] + content[packets[4][0] :])
    frames, error = read(path)
    assert (len(frames), frames[0].dropped, error) == (30, 6, "")


def test_a_file_with_no_video_is_named():
    Path("empty.mp4").touch()
    with av.open("sound.mkv", "w") as container:
        container.add_stream("pcm_s16le", 8000)
        container.start_encoding()
    for name in ("empty.mp4", "sound.mkv"):
        with pytest.raises(EdgedetError, match=name):
            shots_in(name)


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_phones_video_is_upright_whole_and_reduced(degrees):
    (cat,) = cats(1, (640, 480))
    path = encode(Path("a.mp4"), [cat], setup=lambda file: file.streams.video[0].set_display_rotation(degrees))
    (shot,), upright = shots_in(path), np.ascontiguousarray(np.rot90(cat, degrees // 90))
    small, size_wh = shot.picture.reduced((100, 90))
    assert size_wh == upright.shape[1::-1] and cv2.absdiff(shot.picture.whole(), upright).mean() < 4
    assert cv2.absdiff(small, cv2.resize(read_reduced(upright, (100, 90)).bgr, (100, 90))).mean() < 4


def test_a_thermal_video_is_scaled_like_a_thermal_picture():
    scene = np.full((48, 64), 29_000, np.uint16)
    scene[10:20], scene[30:40] = 29_100, 29_500
    (bgr,) = frames_in(encode(Path("a.mkv"), [scene], codec="ffv1", pix_fmt="gray16le"))
    assert bgr[[0, 15, 35], 0, 0].tolist() == [0, 51, 255]


def test_a_frame_can_be_sent_to_another_process():
    (first, *_), _ = read(write_video(Path("a.mp4")))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).image, first.image)
