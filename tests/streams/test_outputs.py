"""The files that `predict` writes, however the run ends."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgedet import EdgedetError
from edgedet.data.reader import read_dataset
from edgedet.outputs.writers import Writers
from edgedet.streams import reading
from tests.streams.clips import PASSWORD, Squares, camera, cats, encode, frames_in, shots_in, write_video
from tests.support import PHOTOS, blank, skip_outside_ci, write


def run(*sources, **outputs):
    with closing(Writers(Squares.classes, **outputs)) as writers:
        return [(found, writers.add(found)) for found in Squares().stream(sources)]


def square(left):
    bgr = np.zeros((60, 100, 3), np.uint8)
    bgr[16:32, left : left + 16, 2] = 255
    return bgr


@contextmanager
def disk_that_fills(size):
    """The system's limit on a file's size, which fails a write as a full disk does."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_saved_video_keeps_the_sources_times_size_and_colours():
    times, frames = [0, 0.04, 0.08, 0.9, 0.94, 2, 2.04], cats(7, (161, 121))
    run(encode(Path("a.mkv"), frames, fps=25, times=times, codec="ffv1", pix_fmt="bgr0"), save=Path("out"))
    shots = shots_in("out/a.mp4")
    assert [shot.time_s for shot in shots] == pytest.approx(times)
    assert np.abs((shots[0].picture.whole()[:121, :161] - frames[0].astype(int)).mean((0, 1))).max() < 2.5


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p"], ids=["drawn on its planes", "converted"])
def test_a_saved_video_shows_what_a_saved_image_would(pix_fmt):
    frames = [np.zeros((242, 322, 3), np.uint8) for _ in range(3)]
    for number, frame in enumerate(frames):
        frame[61:201, 41 + 9 * number : 201 + 9 * number] = (30, 20, 220)
    results = run(encode(Path("a.mp4"), frames, pix_fmt=pix_fmt), save=Path("out"))
    for (found, _), saved in zip(results, frames_in("out/a.mp4"), strict=True):
        drawn = cv2.absdiff(found.draw(), found.image).any(2)
        assert cv2.absdiff(saved, found.draw())[drawn].mean() < cv2.absdiff(saved, found.image)[drawn].mean() / 2
        assert cv2.absdiff(saved, found.image)[80:180, 80:180].max() < 5


def test_saved_videos_play_to_their_end_in_chromium_even_after_a_full_disk():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        skip_outside_ci("Chromium is not installed")
    video = write_video(Path("a.mp4"), 40)
    run(video, save=Path("whole"))
    with disk_that_fills(Path("whole/a.mp4").stat().st_size // 2), pytest.raises(EdgedetError, match="still plays"):
        run(video, save=Path("half"))
    kept = len(frames_in("half/a.mp4"))
    play = """name => new Promise((done, fail) => {
        const video = Object.assign(document.createElement("video"), {src: name, muted: true, playbackRate: 16});
        video.onended = () => done([video.videoWidth, video.currentTime]);
        video.onerror = () => fail(video.error.message);
        video.play();
    })"""
    with sync_playwright() as browsers, closing(browsers.chromium.launch(executable_path=chromium)) as browser:
        page = browser.new_page()
        page.goto(write(Path("page.html").absolute(), "").as_uri())
        assert page.evaluate(play, "whole/a.mp4") == pytest.approx([160, 4])
        assert page.evaluate(play, "half/a.mp4") == pytest.approx([160, kept / 10]) and kept >= 10


def test_a_disk_that_is_full_from_the_start_leaves_no_broken_file():
    for source in (write_video(Path("a.mp4")), PHOTOS["cat"]):
        with disk_that_fills(100), pytest.raises(EdgedetError, match="Cannot write"):
            run(source, save=Path("out"))
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_while_the_camera_is_stalled_leaves_valid_files(quick_onnx, stop):
    jpeg, served, over = cv2.imencode(".jpg", cats(1)[0])[1].tobytes(), threading.Event(), threading.Event()

    def stalling(_):
        while not served.wait(0.05):
            yield jpeg
        over.wait()

    with camera(stalling) as (url, asked):
        command = [sys.executable, "-m", "edgedet", "predict", quick_onnx, url, "--save", "out", "--coco", "c.json"]
        with subprocess.Popen(
            [*command, "--json"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)],
        ) as process:
            assert len(list(islice(process.stdout, 30))) == 30
            served.set()
            process.send_signal(getattr(signal, stop))
            told = process.communicate(timeout=60)[1]
        over.set()
    assert b"Traceback" not in told and len(asked) == 1 and process.returncode in (130, -signal.SIGKILL)
    if stop == "SIGKILL":
        assert len(frames_in("out/stream.mp4")) >= 10
    else:
        assert len(frames_in("out/stream.mp4")) == len(read_dataset(Path("c.json")).samples) >= 30


def test_a_password_reaches_no_file_and_no_terminal(cli, quick_onnx, monkeypatch):
    monkeypatch.setattr(reading, "RETRY_AFTER_S", (0,))
    outputs = [
        "--save",
        "out",
        "--coco",
        "out/c.json",
        "--yolo",
        "out/y",
        "--counts",
        "out/n.json",
        "--line",
        "0,9,9,9",
    ]
    with camera(lambda count: None if count else [PHOTOS["cat"].read_bytes()] * 3) as (url, _):
        result = cli("predict", quick_onnx, url, "--json", *outputs)
    written = "".join(f"{path}{path.read_bytes()}" for path in Path("out").rglob("*.*"))
    assert result.refused("did not come back", "***@127.0.0.1") and "***@127.0.0.1" in written
    assert PASSWORD not in result.out + result.err + written


def test_runs_that_share_a_folder_overwrite_nothing():
    sources = [write(Path("a.jpg"), blank()), write_video(Path("a.mp4"), 3)] * 4
    with ThreadPoolExecutor(3) as pool:
        saved = {path for each in pool.map(lambda _: run(*sources, save=Path("out")), range(3)) for _, path in each}
    assert sorted(len(frames_in(path)) for path in saved) == [1] * 12 + [3] * 12


@pytest.mark.parametrize("output", ["coco", "yolo", "counts"])
def test_an_output_is_reserved_before_the_first_frame(output):
    with closing(Writers([], **{output: Path("out/x")})), pytest.raises(EdgedetError, match="Another run"):
        Writers([], **{output: Path("out/x")})
    assert not Path("out").exists()
    for option in (output, "save"):
        with pytest.raises(EdgedetError, match="Cannot write"):
            Writers([], **{option: write(Path("file"), "") / "x"})


@pytest.mark.parametrize("output", [{"yolo": Path("set")}, {"coco": Path("set/labels.json")}], ids=["yolo", "coco"])
def test_a_written_set_mirrors_the_folders_holds_the_frames_and_reads_back(output):
    for left, name in enumerate(["day1/img.jpg", "day2/img.jpg", "day2/img.png", "classes.png"]):
        write(Path("in", name), square(16 * left))
    encode(Path("in/day1/clip.mp4"), [square(16), square(64)])
    run("in", **output)
    dataset = read_dataset(Path("set"))
    found = {"/".join(each.image.parts[-2:]): round(each.xyxy[0, 0] / 16) for each in dataset.samples}
    assert not dataset.problems and sorted(found.values()) == [0, 1, 1, 2, 3, 4]
    assert [found[name] for name in ("day1/img.jpg", "day2/img.jpg", "day1/clip_000001.jpg")] == [0, 1, 4]
    with pytest.raises(EdgedetError, match="already"):
        run("in", **output)


def test_labels_written_beside_their_images_copy_nothing(cli, quick_onnx):
    for flag, to in (("--yolo", "yolo"), ("--coco", "coco/l.json")):
        photo = write(Path(flag[2:], "a/cat.jpg"), PHOTOS["cat"].read_bytes())
        found = cli("predict", quick_onnx, flag[2:], flag, to, "--json").json
        (sample,) = read_dataset(Path(flag[2:])).samples
        assert list(sample.labels) == found["labels"] != [] and list(Path(flag[2:]).rglob("*.jpg")) == [photo]
        np.testing.assert_allclose(sample.xyxy, found["xyxy"], atol=0.02)


def test_another_picture_with_the_same_name_is_not_replaced():
    theirs = write(Path("set/a.png"), blank()).read_bytes()
    run(write(Path("in/a.png"), square(32)), yolo=Path("set"))
    assert Path("set/a.png").read_bytes() == theirs and Path("set/a-2.txt").read_text().startswith("1 0.4")


def test_every_takes_one_frame_in_each_period():
    run(write_video(Path("a.mp4"), 25), coco=Path("c.json"), yolo=Path("set"), every_s=0.7)
    assert [each["time_s"] for each in json.loads(Path("c.json").read_text())["images"]] == [0, 0.7, 1.4, 2.1]
    assert sorted(path.stem[-2:] for path in Path("set").glob("*.jpg")) == ["00", "07", "14", "21"]
    for wrong in ({"every_s": 1}, {"every_s": 0, "yolo": Path("y")}, {"every_s": np.nan, "yolo": Path("y")}):
        with pytest.raises(EdgedetError, match="--every"):
            Writers([], **wrong)
