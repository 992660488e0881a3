"""Names of sources. These are strings alone: nothing here opens an address."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siamfda._util.secrets import hide_secrets, source_name

NOISE = st.text("ab1@/:?#%&=;. \\[]'\n", max_size=5)
BEGINNINGS = st.sampled_from(
    [
        "rtsp://",
        " http://",
        "RTSP://",
        "rtsp:/",
        "rtsp//",
        "rtsp:///",
        "rtsp:\\\\",
        '"http://',
        "rstp://",
        "rtsp: //",
    ]
)
PLACES = st.sampled_from(
    [
        "admin:{}@camera.test/live",
        "{}@camera.test:554",
        "camera.test/v?user=me@x.test&key={}",
        "camera.test?pwd=P@{}",
        "camera.test/user=admin&password={}&channel=1",
        "camera.test/live/{}.m3u8",
        "me:pw@camera.test/live#{}",
    ]
)


@settings(max_examples=600)
@given(BEGINNINGS, PLACES, NOISE, NOISE)
def test_no_secret_survives(beginning, place, before, after):
    url = beginning + place.format(f"{before}SECRET{after}")
    assert "SECRET" not in source_name(url)
    assert "SECRET" not in hide_secrets(f"cannot use {url}, {url!r} or {Path(url)}", ["-o", f"--to={url}"])


@pytest.mark.parametrize(
    ("location", "name"),
    [
        (
            "rtsp://me:p@ss@10.0.0.9:554/Streaming/Channels/101",
            "rtsp://***@10.0.0.9:554/Streaming/Channels/101",
        ),
        (" https://camera.test/live/KEY.m3u8?a=1", "https://camera.test/live/***"),
        ("http://[::1]:80/video?key=KEY", "http://[::1]:80/video?***"),
        ("rtsp://me:12/34@camera.test/live", "rtsp://***"),
        ("me:KEY@camera.test/live", "***"),
        ("clips/Zoë & co (2).mp4", "clips/Zoë & co (2).mp4"),
        ("C:\\clips\\a.mp4", "C:\\clips\\a.mp4"),
        ("0", "0"),
    ],
)
def test_what_a_name_keeps(location, name):
    assert source_name(location) == name


def test_a_file_that_exists_keeps_any_name():
    Path("clip@2x.mp4").touch()
    assert source_name("clip@2x.mp4") == "clip@2x.mp4"


def test_other_words_stay_in_a_message():
    assert (
        hide_secrets("cannot use cuda:9 for a/b.mp4", ["cuda:9", "a/b.mp4"])
        == "cannot use cuda:9 for a/b.mp4"
    )
