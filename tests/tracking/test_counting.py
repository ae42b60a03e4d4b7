"""Clips with known crossings, gaps and jitter, through real H.264, the tracker and the counters."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from edgedet import EdgedetError
from tests.streams.clips import Squares, encode
from tests.support import blank, write

RED, GREEN, DIM_RED = (0, 0, 255), (0, 255, 0), (0, 0, 100)
FRAMES, LINE, ZONE = 80, "20,120,300,120", [(100, 60), (220, 60), (220, 180), (100, 180)]


def clip(*objects, name="clip.mp4", kept=range(FRAMES)):
    """Each object is a function from a frame's number to its centre and colour, or to None."""
    frames = [np.zeros((240, 400, 3), np.uint8) for _ in kept]
    for number, frame in zip(kept, frames, strict=True):
        for x, y, colour in filter(None, (each(number) for each in objects)):
            cv2.rectangle(frame, (round(x) - 16, round(y) - 16), (round(x) + 15, round(y) + 15), colour, -1)
    return encode(Path(name), frames, fps=20, times=[number / 20 for number in kept], options={"preset": "ultrafast"})


def path(x, ys, colour=RED, jitter=0, hidden=(), looks=None):
    """It moves evenly through `ys`."""
    noise = np.random.default_rng(x).uniform(-jitter, jitter, (FRAMES, 2))

    def place(number):
        y = np.interp(number, np.linspace(0, FRAMES - 1, len(ys)), ys)
        return None if number in hidden else (*np.add((x, y), noise[number]), (looks or {}).get(number, colour))

    return place


def crossings(video, line=LINE):
    *_, last = frames = list(Squares().stream(video, lines=line))
    (totals,) = last.counts.to_dict()["lines"]
    assert sum(len(each.events) for each in frames) == sum([*totals["forward"].values(), *totals["back"].values()])
    return totals["forward"], totals["back"]


@pytest.mark.parametrize(
    ("objects", "forward", "back"),
    [
        ([], {}, {}),
        ([path(50, [220, 20]), path(110, [20, 220], GREEN), path(170, [20, 220])], {"red": 1}, {"green": 1, "red": 1}),
        ([path(50, [200, 120, 120, 120, 40], jitter=6)], {"red": 1}, {}),
        ([path(50, [120, 120], jitter=6), path(150, [200, 122, 122, 200], jitter=4)], {}, {}),
        ([path(50, [200, 60, 200])], {"red": 1}, {"red": 1}),
        ([path(50, [220, 20], hidden=range(31, 49))], {"red": 1}, {}),
        ([path(50, [220, 20], looks=dict.fromkeys(range(15, 70), DIM_RED))], {"red": 1}, {}),
        ([path(50, [220, 20], looks=dict.fromkeys(range(38, 48), GREEN))], {"red": 1}, {}),
        ([path(350, [220, 20])], {}, {}),
    ],
    ids=["empty", "both ways", "jitter", "never across", "turns back", "gap", "weak", "flicker", "past the end"],
)
def test_crossings_are_counted_exactly(objects, forward, back):
    assert crossings(clip(*objects)) == (forward, back)


def test_forward_is_to_the_left_of_one_who_walks_the_line():
    video = clip(lambda number: (40 + 4 * number, 120, RED), kept=[0, 1, 2, 9, 10, 22, 30, 31, 50, 60])
    assert crossings(video, (200, 0, 200, 240)) == ({"red": 1}, {})  # walking down the screen, left is its right
    assert crossings(video, [((230, 240), (170, 0))]) == ({}, {"red": 1})


def test_a_zone_tells_who_is_inside_and_for_how_long():
    through, stays = path(120, [0, 237]), path(160, [20, 60, 60, 120, 120], GREEN, jitter=5)
    vanishes = path(200, [100, 100], hidden=range(21, FRAMES))
    frames = list(Squares().stream(clip(through, stays, vanishes), zones=ZONE))
    assert frames[40].zones[0]["inside"] == {"red": 2, "green": 1} and frames[-1].zones[0]["inside"] == {"green": 1}
    assert frames[10].zones[0]["dwell_s"] == {frames[10].only("red").track_ids.max(): 0.5}
    left = [event["seconds"] for each in frames for event in each.events if event["event"] == "leave"]
    (totals,) = frames[-1].counts.to_dict()["zones"]
    assert left == pytest.approx([1, 2], abs=0.11) and totals["seconds"]["red"] == pytest.approx(sum(left))
    assert (totals["entered"], totals["most_inside"]) == ({"green": 1, "red": 2}, 3)


def test_each_source_has_its_own_tracks_and_counts():
    videos = [clip(path(50, [220, 20]), name="a.mp4"), clip(path(50, [20, 220]), name="b.mp4")]
    last = {each.source: each for each in Squares(batch=3).stream(videos, lines=[LINE])}
    assert [each.track_ids.tolist() for each in last.values()] == [[1], [1]]
    assert [each.counts.lines[0].forward.total() for each in last.values()] == [1, 0]


@pytest.mark.parametrize(
    ("kind", "shape", "cause"),
    [
        ("lines", "1,2,3", "X1,Y1,X2,Y2"),
        ("lines", "0,0,9,9,5,5", "X1,Y1,X2,Y2"),
        ("lines", "0,a,9,9", "X1,Y1,X2,Y2"),
        ("lines", "0,nan,9,inf", "X1,Y1,X2,Y2"),
        ("lines", [[0, 0], [9]], "X1,Y1,X2,Y2"),
        ("lines", "5,5,5,5", "single point"),
        ("lines", "0,0.5,1,0.5", "fractions"),
        ("zones", "0,0,9,9", "X3,Y3"),
        ("zones", "0,0,5,5,9,9", "no area"),
        ("zones", "0,0,9,0,0,9,9,9", "crosses itself"),
        ("zones", list(range(1000)), "up to 200"),
    ],
)
def test_a_bad_shape_is_refused_before_anything_is_read(kind, shape, cause):
    with pytest.raises(EdgedetError, match=cause):
        Squares().stream(write(Path("unread.mp4"), ""), **{kind: shape})


def test_a_shape_outside_the_frame_is_refused_before_the_first_frame():
    video = clip(kept=range(3))
    for shape in ({"lines": "0,300,400,300"}, {"zones": "500,0,600,0,600,99"}):
        with pytest.raises(EdgedetError, match=r"outside clip\.mp4, whose frames are 400x240"):
            next(Squares().stream(video, **shape))
    assert len(list(Squares().stream(video, zones="-9,-9,999,-9,999,999,-9,999"))) == 3


def test_images_are_not_tracked():
    with pytest.raises(EdgedetError, match="need a video"):
        Squares().stream(write(Path("a.jpg"), blank()), track=True)
    image, frame = Squares().stream("a.jpg", clip(kept=[0]), track=True)
    assert image.track_ids is None and frame.track_ids.tolist() == []
