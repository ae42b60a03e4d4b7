"""Finding sources, and what `stream` and `predict` give for them."""

import json
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgedet import Detector, EdgedetError
from edgedet.streams.finding import find_sources
from tests.streams.clips import PASSWORD, Squares, cats, encode, frames_in, write_video
from tests.support import PHOTOS, assert_same_boxes, blank, write


@pytest.fixture(scope="module")
def detect(quick_onnx):
    return Detector(quick_onnx)


def test_a_file_drops_no_frame_however_slow_the_reader(detect):
    seen = [
        time.sleep(0.01) or (found.frame, found.dropped, found.labels[0])
        for found in detect.stream(write_video(Path("cat.mp4")))
    ]
    assert seen == [(number, 0, "cat") for number in range(12)]


def test_a_list_of_paths_and_names_is_read_in_order_and_fills_batches():
    photos, detect = [write(Path(f"{9 - number}.png"), blank(10 + number)) for number in range(9)], Squares(batch=4)
    found = list(detect.stream([photos[0], str(photos[1])], *photos[2:]))
    assert [each.size_wh[0] for each in found] == list(range(10, 19)) and sorted(detect.batches) == [1, 4, 4]
    for wrong in (None, 1.5, blank()):
        with pytest.raises(EdgedetError, match="A source must be"):
            detect.stream(wrong)


def test_large_pictures_give_the_boxes_of_the_plain_call_and_keep_their_whole_image(detect):
    (large,) = cats(1, (1600, 1200))
    photo, frame = detect.stream(write(Path("a.jpg"), large), encode(Path("a.mp4"), [large]))
    assert_same_boxes(photo, detect("a.jpg"))
    Path("a.jpg").unlink()
    for found in (photo, frame):
        assert_same_boxes(found[:1], detect(large)[:1], pixels=32)
        assert found[:1].image is found.image and cv2.absdiff(found.image, large).mean() < 3


def test_a_photo_is_detected_without_importing_what_video_needs(quick_onnx):
    script = """
import atexit, sys
from edgedet.cli.app import main
atexit.register(lambda: print(sorted({"av", "lap", "pillow_heif", "tkinter", "torch"} & set(sys.modules))))
main(["predict", *sys.argv[1:], "--save", "out"])
"""
    printed = subprocess.check_output([sys.executable, "-c", script, quick_onnx, PHOTOS["cat"]], text=True)
    assert printed.splitlines()[-1] == "[]" and "cat" in printed


def test_folders_patterns_and_namesakes(cli, quick_onnx, tmp_path):
    first = write_video(tmp_path / "in/clip.mp4").read_bytes()
    write_video(tmp_path / "in/b/clip.avi", 5)
    write(tmp_path / "in/[1] фото.JPG", PHOTOS["cat"].read_bytes())
    write(tmp_path / "in/cut.mp4", first[: len(first) // 2])
    write(tmp_path / "in/notes.txt", "")
    assert len(find_sources("in/**/clip.*")[0]) == 2 and len(find_sources("in/[1] фото.JPG")[0]) == 1
    assert cli("predict", quick_onnx, "in", "--save", "in").refused("cut.mp4", "1 skipped: 1 .txt")
    assert [len(frames_in(f"in/{name}")) for name in ("clip-2.mp4", "clip-3.mp4", "[1] фото.jpg")] == [5, 12, 1]
    assert (tmp_path / "in/clip.mp4").read_bytes() == first and not list(tmp_path.glob("in/.*"))
    assert np.abs(frames_in("in/clip-3.mp4")[0].astype(int) - frames_in("in/clip.mp4")[0]).max() > 100
    assert cli("predict", quick_onnx, "in/*.png").refused("in/*.png")


def test_a_missing_source_stops_no_other(cli, quick_onnx):
    result = cli("predict", quick_onnx, "gone.jpg", PHOTOS["cat"], f"rtps://me:{PASSWORD}@cam", "--json")
    assert result.refused("gone.jpg does not exist") and "cat" in json.loads(result.out)["labels"]
    assert PASSWORD not in result.err + cli("predict", f"rtsp://me:{PASSWORD}@cam", "a.jpg").err


def test_the_api_reads_the_rest_and_then_raises(tmp_path):
    write(tmp_path / "a.jpg", b"")
    write(tmp_path / "b.jpg", blank())
    stream = Squares().stream("gone.jpg", tmp_path)
    assert next(stream).source.endswith("b.jpg")
    with pytest.raises(EdgedetError, match=r"(?s)gone\.jpg.*a\.jpg"):
        next(stream)


def test_a_video_gets_totals_and_no_line_per_frame(cli, quick_onnx):
    result = cli("predict", quick_onnx, write_video(Path("a.mp4")), "--classes", "cat")
    assert result.out.strip() == "cat: in 12 of 12 frames, up to 1 at once" and "a.mp4: 12 frames" in result.err


def test_counts_reach_the_json_lines_the_totals_the_file_and_the_video(cli, quick_onnx):
    (cat,), frames = cats(1, (200, 140)), [blank(400, 160) for _ in range(21)]
    for number, frame in enumerate(frames):
        frame[10:150, 10 * number : 10 * number + 200] = cat
    shapes = ["--line", "200,0,200,160", "--zone", "0,0,240,0,240,160,0,160", "--classes", "cat"]
    command = ["predict", quick_onnx, encode(Path("a.mp4"), frames), *shapes, "--counts", "counts.json"]
    result = cli(*command, "--json", "--save", "out")
    lines, counts = list(map(json.loads, result.out.splitlines())), json.loads(Path("counts.json").read_text())
    assert [event["event"] for line in lines for event in line["events"]] == ["enter", "forward", "leave"]
    assert (lines[-1]["track_ids"], lines[-1]["time_s"], lines[0]["zones"][0]["inside"]) == ([1], 2, {"cat": 1})
    assert (counts["lines"][0]["forward"], counts["lines"][0]["back"]) == ({"cat": 1}, {})
    assert counts["sources"][0]["zones"][0]["entered"] == {"cat": 1}
    assert frames_in("out/a.mp4")[0][155:, 200].min() > 180
    assert "line 200,0,200,160: forward 1 cat; back 0" in cli(*command).out
    write(Path("counts.json"), '{"lines": "mine"}')
    assert cli(*command).refused("counts.json", "did not write")
    assert cli(*command[:3], "--counts", "new.json").refused("--line")


def test_classes_filter_by_name(cli, quick_onnx):
    flags = ["predict", quick_onnx, PHOTOS["cat"], "--score", 0, "--json"]
    assert set(cli(*flags, "--classes", "Dog, cat").json["labels"]) == {"cat", "dog"} < set(cli(*flags).json["labels"])
    assert cli(*flags, "--classes", "tiger").refused("tiger", "cat")


def test_show_with_no_display_says_what_to_do(cli, quick_onnx, monkeypatch):
    monkeypatch.setenv("DISPLAY", "")
    assert cli("predict", quick_onnx, PHOTOS["cat"], "--show").refused("--show", "--save")
