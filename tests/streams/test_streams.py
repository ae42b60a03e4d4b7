import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgedet import Detector, EdgedetError
from edgedet.data.reader import read_dataset
from edgedet.streams import reading
from edgedet.streams.finding import find_sources
from edgedet.streams.source import Source, without_secrets
from tests.support import PHOTOS, blank, skip_outside_ci, write

PASSWORD = "hunter2"


@pytest.fixture(scope="module")
def detect(quick_onnx):
    return Detector(quick_onnx)


@pytest.fixture
def gstreamer():
    if not shutil.which("gst-launch-1.0"):
        skip_outside_ci("GStreamer is not installed")


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(reading, "RETRY_AFTER_S", (0, 0, 0))


def write_video(path, frames=12):
    path.parent.mkdir(exist_ok=True)
    writer, cat = (
        cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (160, 120)),
        cv2.imread(str(PHOTOS["cat"])),
    )
    for number in range(frames):
        writer.write(np.roll(cv2.resize(cat, (160, 120)), number % 5, axis=1))
    writer.release()
    return path


def frames_in(path):
    return list(find_sources(path)[0].frames())


@contextmanager
def camera(frames, connections):
    """Motion JPEG over HTTP on loopback, which hangs up after some frames and answers only so many times."""
    asked, jpeg = [], PHOTOS["cat"].read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if len(asked) <= connections else 503)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for _ in range(frames * (len(asked) <= connections)):
                    self.wfile.write(
                        b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                    )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/video?token={PASSWORD}", asked
        server.shutdown()


def test_a_file_drops_no_frame_however_slow_the_reader(detect, tmp_path):
    seen = []
    for found in detect.stream(write_video(tmp_path / "cat.mp4")):
        time.sleep(0.01)
        seen.append((found.frame, found.dropped, found.labels[0]))
    assert seen == [(number, 0, "cat") for number in range(12)]


def test_a_live_source_serves_its_newest_frame():
    go_on, sent = threading.Event(), threading.Event()

    class Burst(Source):
        is_live = True

        def frames(self):
            yield blank()
            go_on.wait()
            yield from [blank()] * 50
            sent.set()

    frames = reading.read_ahead([Burst()])
    assert next(frames).number == 0
    go_on.set()
    assert sent.wait(10) and [frame.number for frame in frames] == [50]


def test_a_lost_stream_is_retried_a_few_times_and_its_password_is_never_shown(cli, quick_onnx, tmp_path):
    with camera(frames=8, connections=2) as (url, asked):
        result = cli("predict", quick_onnx, url, "--json", "--save", "out", "--coco", "out/c.json", "--yolo", "out")
    lines = list(map(json.loads, result.out.splitlines()))
    assert result.refused("did not come back", "me:***@127.0.0.1") and len(asked) == 4
    assert lines[-1]["frame"] == 15 == len(lines) - 1 + lines[-1]["dropped"]
    assert len(frames_in("out/stream.mp4")) == len(lines)
    written = "".join(f"{path}{path.read_bytes()}" for path in (tmp_path / "out").iterdir())
    assert PASSWORD not in result.out + result.err + written


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:hunter2@cam/live",
        "rtsp://admin:p@ss/hunter2#@cam:554/live",
        "http://cam/video.cgi?user=admin&pwd=hunter2&size=2",
        "rtsp://cam/user=admin_password=hunter2_channel=1",
        'rtspsrc location=rtsp://cam user-pw="a hunter2" ! decodebin',
    ],
)
def test_secrets_are_hidden_wherever_cameras_put_them(text):
    assert PASSWORD not in without_secrets(text) and "cam" in without_secrets(text)


def test_a_pipeline_gives_every_frame_in_the_right_colours(detect, gstreamer):
    pipeline = "videotestsrc pattern=red num-buffers=9 ! video/x-raw, width=(int)101, height=50 ! appsink drop=1"
    frames = list(detect.stream(pipeline))
    assert [each.frame for each in frames] == list(range(9))
    np.testing.assert_allclose(frames[-1].image, np.full((50, 101, 3), (0, 0, 255)), atol=3)
    with pytest.raises(EdgedetError, match="nosuchsrc"):
        list(detect.stream(f"nosuchsrc user-pw={PASSWORD} ! queue"))


def test_a_live_pipeline_drops_frames_and_ends_with_its_reader(detect, gstreamer):
    stream = detect.stream("videotestsrc is-live=true ! video/x-raw,framerate=200/1")
    *_, last = (time.sleep(0.1) or found for found in islice(stream, 5))
    stream.close()
    assert last.frame == 4 + last.dropped > 4 and last.origin._process.poll() is not None


def test_folders_patterns_and_namesakes(cli, quick_onnx, tmp_path):
    first = write_video(tmp_path / "in/clip.mp4").read_bytes()
    write_video(tmp_path / "in/b/clip.avi", 5)
    write(tmp_path / "in/[1] фото.JPG", PHOTOS["cat"].read_bytes())
    write(tmp_path / "in/cut.mp4", first[: len(first) // 2])
    write(tmp_path / "in/cut.avi", write_video(tmp_path / "long.avi", 60).read_bytes()[:12_000])
    assert len(find_sources("in/**/clip.*")) == 2 and len(find_sources("in/[1] фото.JPG")) == 1
    assert cli("predict", quick_onnx, "in", "--save", "in").refused("cut.mp4", "cut.avi is cut off")
    assert [len(frames_in(f"in/{name}")) for name in ("clip-2.mp4", "clip-3.mp4", "[1] фото.jpg")] == [5, 12, 1]
    assert (tmp_path / "in/clip.mp4").read_bytes() == first and not list(tmp_path.glob("in/.*"))
    assert np.abs(frames_in("in/clip-3.mp4")[0].astype(int) - frames_in("in/clip.mp4")[0]).max() > 100
    assert cli("predict", quick_onnx, "in/*.png").refused("in/*.png")


def test_the_api_reads_the_rest_and_then_raises(detect, tmp_path):
    write(tmp_path / "a.jpg", b"")
    write(tmp_path / "b.jpg", blank())
    stream = detect.stream(tmp_path)
    assert next(stream).source.endswith("b.jpg")
    with pytest.raises(EdgedetError, match=r"a\.jpg"):
        next(stream)


def test_label_files_read_back_as_the_same_boxes(cli, quick_onnx, tmp_path):
    for folder in ("yolo", "coco"):
        write(tmp_path / folder / "cat.jpg", PHOTOS["cat"].read_bytes())
    found = cli("predict", quick_onnx, "coco", "--yolo", "yolo", "--coco", "coco/l.json", "--json").json
    for folder in ("yolo", "coco"):
        (sample,) = read_dataset(Path(folder)).samples
        assert list(sample.labels) == found["labels"] != []
        np.testing.assert_allclose(sample.xyxy, found["xyxy"], atol=0.02)
    assert cli("predict", quick_onnx, "coco", "--yolo", "yolo").refused("already holds labels")
    assert cli("predict", quick_onnx, "coco", "--coco", "coco/l.json").refused("already exists")


def test_classes_filter_by_name(cli, quick_onnx):
    flags = ["predict", quick_onnx, PHOTOS["cat"], "--score", 0, "--json"]
    assert set(cli(*flags, "--classes", "Dog, cat").json["labels"]) == {"cat", "dog"} < set(cli(*flags).json["labels"])
    assert cli(*flags, "--classes", "tiger").refused("tiger", "cat")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_valid_files(quick_onnx, gstreamer, stop):
    command = ["predict", quick_onnx, "videotestsrc is-live=true", "--save", "out", "--coco", "out/c.json", "--json"]
    with subprocess.Popen(
        [sys.executable, "-m", "edgedet", *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert len(list(islice(run.stdout, 5))) == 5
        run.send_signal(stop)
        assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert len(frames_in("out/pipeline.mp4")) >= 5 and len(json.loads(Path("out/c.json").read_text())["images"]) >= 5


def test_show_with_no_display_says_what_to_do(cli, quick_onnx, monkeypatch):
    monkeypatch.setenv("DISPLAY", "")
    assert cli("predict", quick_onnx, PHOTOS["cat"], "--show").refused("--show", "--save")
