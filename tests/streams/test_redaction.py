import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedet.streams.redaction import safe_argument, safe_pipeline, safe_url, without_settings


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://cam:554/Streaming/Channels/101", "rtsp://cam:554/Streaming/Channels/101"),
        ("rtsp://me@corp.com:pw@cam/live", "rtsp://***@cam/live"),
        ("https://TOKEN@cam", "https://***@cam"),
        ("http://cam/video.cgi?loginpas=pw", "http://cam/video.cgi?***"),
        ("https://[::1]:8/a1b2c3/index.m3u8?sig=pw", "https://[::1]:8/***/index.m3u8?***"),
        ("rtmp://cam/live/stream1", "rtmp://cam/***/***"),
        ("rtsp://cam/user=admin_password=pw_channel=1", "rtsp://cam/***"),
        ("rtsp://admin:p@ss/w#rd@cam:554/live", "rtsp://***"),
        ("http://cam/video?password=p@ssword", "http://***"),
        ("rtsp://admin:password", "rtsp://***"),
        ("srt://cam:9000?passphrase=pw", "srt://cam:9000?***"),
        ("udp://@:5000", "udp://:5000"),
    ],
)
def test_a_url_shows_only_what_is_known_to_be_safe(url, shown):
    assert safe_url(url).replace("***@:", ":") == shown


@given(
    st.sampled_from(
        [
            "{}@cam/live",
            "me:{}@cam",
            "cam/?x={}",
            "cam/{}",
            "cam/live;{}",
            "cam#{}",
            "me:{}@cam/a@b",
            "cam/live/{}.m3u8",
        ]
    ),
    st.sampled_from(["rtsp://", "HTTPS://", "rtmp://", "rtsp:/", "rtps://", "rtsp:"]),
    st.text("@:/?#&=% \n\"'!aZ9", max_size=4),
    st.text("@:/?#&=% \n\"'!aZ9", max_size=4),
)
def test_no_secret_shows_wherever_it_stands_and_whatever_it_holds(form, scheme, before, after):
    assert "hunter" not in safe_argument(scheme + form.format(f"{before}hunter{after}"))


@pytest.mark.parametrize(
    "text", ["me:hunter2@cam/live", "hunter2@cam/a.mp4", "a.example.com/live/hunter2", "x=hunter2"]
)
def test_a_url_without_its_scheme_is_hidden_and_a_path_is_not(text):
    assert safe_argument(text) == "***" and safe_argument("shots/day 1/*.jpg") == "shots/day 1/*.jpg"


def test_a_pipeline_and_its_errors_show_no_settings():
    words = shlex.split('rtspsrc location=rtsp://cam odd-key="a ! hunter2" pw = s3cret ! video/x-raw,width=8 ! queue')
    assert safe_pipeline(words) == "rtspsrc ! queue"
    told = 'no property "odd-key" in "rtspsrc": hunter2, s3cret, at http://other/redirected?t=1'
    assert without_settings(told, words) == 'no property "odd-key" in "rtspsrc": ***, ***, at http://other/***?***'
