"""Cameras, URLs and pipelines."""

import os
import shutil
import signal
import socketserver
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice, repeat
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edgedet import EdgedetError
from edgedet.streams import camera as local_camera
from edgedet.streams import gstreamer, reading
from edgedet.streams.source import ArrayPicture, Shot, Source
from tests.streams.clips import PASSWORD, Squares, camera, write_video
from tests.support import blank, skip_outside_ci, write

JPEG = cv2.imencode(".jpg", blank())[1].tobytes()


@pytest.fixture
def _gstreamer():
    if not shutil.which("gst-launch-1.0"):
        skip_outside_ci("GStreamer is not installed")


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(reading, "RETRY_AFTER_S", (0,))


class Live(Source):
    """Sends a frame for each item of `beats`, which may block."""

    is_live, stem = True, "live"

    def __init__(self, name, beats):
        self.name, self._beats = name, beats

    def frames(self):
        for _ in self._beats:
            yield Shot(ArrayPicture(blank()))


def paced(item=None):
    while True:
        time.sleep(0.005)
        yield item


def test_a_live_source_serves_its_newest_frame():
    go_on, sent = threading.Event(), threading.Event()

    def beats():
        yield
        go_on.wait()
        yield from range(50)
        sent.set()

    frames = Squares().stream(Live("a", beats()))
    assert next(frames).frame == 0
    go_on.set()
    assert sent.wait(10) and [(each.frame, each.dropped) for each in frames] == [(50, 49)]


def test_live_sources_share_batches_evenly_and_wait_for_no_silent_one(monkeypatch):
    monkeypatch.setattr(reading, "_LAST_READ_S", 0)
    detect, over = Squares(batch=4), threading.Event()
    sources = [Live("silent", iter(over.wait, True)), *(Live(name, paced()) for name in "abc")]
    with closing(detect.stream(sources)) as frames:
        served = Counter(time.sleep(0.01) or each.source for each in islice(frames, 60))
    over.set()
    assert set(served) == set("abc") and min(served.values()) >= 15 and max(detect.batches) == 3


def test_one_stream_that_dies_or_stalls_holds_up_no_other_and_may_return(monkeypatch):
    monkeypatch.setattr("edgedet.streams.video.SILENCE_S", 2)
    resume, errors = threading.Event(), []

    def stalling(_):
        yield from islice(paced(JPEG), 20)
        resume.wait()
        yield from paced(JPEG)

    with ExitStack() as stack:
        stack.callback(resume.set)
        urls = [stack.enter_context(camera(each))[0] for each in (stalling, lambda _: None, lambda _: paced(JPEG))]
        frames = stack.enter_context(closing(Squares().stream(urls, on_error=errors.append)))
        next(each for each in frames if each.origin.stem == "stream-3" and each.frame > 60)
        resume.set()
        returned = next(each for each in frames if each.origin.stem == "stream" and each.frame > 25)
    assert len(errors) == 1 and "Cannot open" in str(errors[0]) and returned.time_s > 0


@pytest.mark.parametrize(("retry", "connections"), [(0, 1), (3, 4)])
def test_a_lost_stream_is_retried_as_often_as_asked(retry, connections):
    with camera(lambda count: [JPEG] * 8 if count < 2 else None) as (url, asked):
        errors = []
        frames = list(Squares().stream(url, retry=retry, on_error=errors.append))
    assert len(asked) == connections and frames[-1].frame == 8 * min(connections, 2) - 1
    assert (np.diff([each.time_s for each in frames]) >= 0).all()
    assert PASSWORD not in repr([errors, errors[0].__cause__, frames])


def test_retry_forever_waits_for_a_camera_that_is_not_up_yet():
    with (
        camera(lambda count: paced(JPEG) if count > 9 else None) as (url, asked),
        closing(Squares().stream(url, retry="forever")) as frames,
    ):
        assert next(frames).size_wh == (100, 80) and len(asked) == 11
    with pytest.raises(EdgedetError, match="forever"):
        Squares().stream(url, retry=-1)


def test_a_stream_of_h264_keeps_its_own_times_and_they_rise_through_a_reconnection():
    content = write_video(Path("a.ts"), 30).read_bytes()

    class Sender(socketserver.BaseRequestHandler):
        def handle(self):
            for start in range(0, len(content), 564):
                time.sleep(0.002)
                self.request.sendall(content[start : start + 564])

    with socketserver.TCPServer(("127.0.0.1", 0), Sender) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        frames = list(Squares().stream(f"tcp://127.0.0.1:{server.server_address[1]}", retry=1, on_error=print))
        server.shutdown()
    assert frames[-1].frame == 59 and frames[-1].origin.is_live and frames[-1].time_s > 5.8
    assert all(each.time_s == pytest.approx(each.frame / 10) for each in frames if each.frame < 30)


def test_a_file_behind_a_url_drops_no_frame():
    write_video(Path("a.mkv"), 30)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd())) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        frames = [
            time.sleep(0.005) or each for each in Squares().stream(f"HTTP://127.0.0.1:{server.server_port}/a.mkv")
        ]
        server.shutdown()
    assert [each.time_s for each in frames] == pytest.approx(np.arange(30) / 10)


@pytest.mark.usefixtures("_gstreamer")
def test_a_pipeline_gives_every_frame_in_the_right_colours():
    pipeline = "videotestsrc pattern=red num-buffers=9 ! video/x-raw, width=(int)101, height=50 ! appsink drop=1"
    frames = list(Squares().stream(pipeline))
    assert [each.frame for each in frames] == list(range(9)) and frames[6].time_s == 0.2
    np.testing.assert_allclose(frames[-1].image, np.full((50, 101, 3), (0, 0, 255)), atol=3)


@pytest.mark.usefixtures("_gstreamer")
@pytest.mark.parametrize("start", ["nosuchsrc user-pw=", "videotestsrc pattern=", "filesrc location=", "videotestsrc "])
def test_a_wrong_pipeline_is_named_without_its_settings(start):
    with pytest.raises(EdgedetError, match=start.split()[0]) as refusal:
        list(Squares().stream(f"{start}{PASSWORD} ! queue"))
    assert PASSWORD not in str(refusal.value)


@pytest.mark.usefixtures("_gstreamer")
def test_a_live_pipeline_drops_frames_and_is_ended_by_sigint():
    with closing(Squares().stream("videotestsrc is-live=true ! video/x-raw,framerate=200/1")) as frames:
        *_, last = (time.sleep(0.05) or found for found in islice(frames, 5))
    assert last.frame == 4 + last.dropped > 4
    assert last.origin._process.wait(10) not in (-signal.SIGTERM, -signal.SIGKILL)


@pytest.mark.usefixtures("_gstreamer")
def test_a_pipeline_that_stays_silent_is_an_error(monkeypatch):
    monkeypatch.setattr(gstreamer, "START_S", 0.3)
    with pytest.raises(EdgedetError, match="gave no frame in"):
        list(Squares().stream("videotestsrc is-live=true ! valve drop=true"))


def test_a_jetson_without_its_camera_says_so(real_data, monkeypatch, tmp_path):
    printed = real_data / "board-output/nvarguscamerasrc-no-camera.txt"
    write(tmp_path / "bin/gst-launch-1.0", f"#!/bin/sh\ncat '{printed}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    with pytest.raises(EdgedetError, match="No cameras available"):
        list(Squares().stream(local_camera.JETSON_PIPELINE))


@pytest.mark.parametrize(
    ("driver", "allowed", "cause"),
    [
        (None, True, "video0 does not exist"),
        ("HD Webcam", False, "usermod -aG video"),
        ("HD Webcam", True, "another program"),
        ("unicam-image", True, "libcamerasrc !"),
        ("rp1-cfe-csi2_ch0", True, "libcamerasrc !"),
        ("vi-output, imx219 9-0010", True, "nvarguscamerasrc !"),
    ],
)
def test_a_camera_that_gives_no_frame_names_the_cause(monkeypatch, tmp_path, driver, allowed, cause):
    silent = SimpleNamespace(get=lambda _: 0, read=lambda: (False, None), release=lambda: None)
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: silent)
    monkeypatch.setattr(local_camera, "DEVICES", tmp_path)
    monkeypatch.setattr(local_camera, "DEVICE_FACTS", tmp_path)
    monkeypatch.setattr(local_camera.sys, "platform", "linux")
    monkeypatch.setattr(os, "access", lambda *_: allowed)
    if driver:
        write(tmp_path / "video0/name", driver)
    with pytest.raises(EdgedetError, match=f"camera 0 gave no frame: .*{cause}"):
        list(Squares().stream(0))


def test_a_camera_gives_its_frames(monkeypatch):
    frames = repeat((True, blank()))
    working = SimpleNamespace(get=lambda _: 15, read=lambda: next(frames), release=lambda: None)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: {2: working}[number])
    with closing(Squares().stream("/dev/video2")) as found:
        first = next(found)
    assert (first.source, first.origin.fps, first.size_wh) == ("camera 2", 15, (100, 80))
