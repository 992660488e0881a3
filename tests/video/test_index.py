"""Seeking gives the frames that decoding from the start gives."""

import pytest

from siamfda.video import file
from siamfda.video.container import Container
from siamfda.video.opening import open_source
from siamfda.video.source import Position
from tests.video.clips import B_FRAMES, NO_B_FRAMES, read_all, shown_number, uneven_stamps, write_numbered
from tests.video.test_timeline import HEVC, blank_packets, cut_out_packets

COUNT = 200
OPEN_GOP = {"preset": "veryfast", "x264-params": "keyint=20:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}


@pytest.fixture(autouse=True)
def short_clips_are_scanned(monkeypatch):
    monkeypatch.setattr(file, "WORTH_A_SCAN", 10)


@pytest.fixture
def decoded_packets(monkeypatch):
    from siamfda.video.decoding import Decoder

    packets, decode = [], Decoder._decode
    monkeypatch.setattr(Decoder, "_decode", lambda self, one: packets.append(one) or decode(self, one))
    return packets


def facts(frames):
    return [(timed.number, round(timed.time, 6), timed.frame.pixels().tobytes()) for timed in frames]


@pytest.mark.parametrize(
    ("name", "codec", "options", "uneven"),
    [
        ("a.mp4", "libx264", B_FRAMES, True),
        ("a.mp4", "libx264", OPEN_GOP, True),
        ("a.mp4", "libx265", HEVC, False),
        ("a.mkv", "libx264", OPEN_GOP, True),
        ("a.ts", "libx264", B_FRAMES, False),
        ("a.ts", "libx264", B_FRAMES, True),
        ("a.flv", "libx264", B_FRAMES, False),
        ("a.avi", "libx264", B_FRAMES, False),
        ("a.avi", "libx264", NO_B_FRAMES, False),
        ("a.avi", "mpeg4", {"bf": "2"}, False),
        ("a.avi", "mjpeg", {}, False),
        ("a.h264", "libx264", B_FRAMES, False),
        ("a.mpg", "mpeg2video", {"bf": "2"}, False),
    ],
)
def test_seeking_matches_decoding_from_the_start(name, codec, options, uneven):
    path = write_numbered(name, COUNT, codec, options, stamps=uneven_stamps(COUNT) if uneven else None)
    whole = facts(read_all(path)[0])
    assert len(whole) == COUNT
    used = open_source(name, threads=1)
    for first in (161, 160, 159, 58, 197, 3):
        for source in (open_source(name, threads=1), used):
            assert facts(source.frames(first, first + 4)) == whole[first : first + 5]
    by_time = open_source(name, threads=1).frames(
        Position(whole[150][1], True), Position(whole[152][1], True)
    )
    assert facts(by_time) == whole[150:153]
    assert facts(open_source(name, threads=1).backward(15, 170)) == whole[170:14:-1]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", B_FRAMES), ("a.mkv", B_FRAMES), ("a.ts", B_FRAMES), ("a.avi", NO_B_FRAMES)],
)
def test_the_frames_before_the_start_are_not_decoded(name, options, decoded_packets):
    frames, _ = read_all(write_numbered(name, COUNT, options=options), 185, 186)
    assert [shown_number(timed.frame) for timed in frames] == [185, 186] and len(decoded_packets) < 30


@pytest.mark.parametrize(
    ("name", "harm"), [("a.mp4", blank_packets), ("a.mkv", blank_packets), ("a.ts", cut_out_packets)]
)
def test_seeking_past_damage_keeps_the_numbers(name, harm):
    path = harm(write_numbered(name, COUNT), 65, 78)
    frames, _ = read_all(path, 165, 167)
    assert [(timed.number, shown_number(timed.frame)) for timed in frames] == [
        (n, n) for n in (165, 166, 167)
    ]


def test_a_seek_that_lands_elsewhere_falls_back_to_decoding(monkeypatch):
    monkeypatch.setattr(Container, "_seek", lambda self, key: self.input.seek(7_500_000))
    frames, _ = read_all(write_numbered("a.mp4", COUNT), 100, 101)
    assert [(timed.number, shown_number(timed.frame)) for timed in frames] == [(100, 100), (101, 101)]


def test_reading_backward_holds_few_frames_and_decodes_each_about_once(monkeypatch, decoded_packets):
    monkeypatch.setattr(file, "BACKWARD_FRAMES", 25)
    source, ahead = open_source(str(write_numbered("a.mp4", COUNT)), threads=1), []
    for given, timed in enumerate(source.backward(0, COUNT - 1)):
        assert timed.number == shown_number(timed.frame) == COUNT - 1 - given
        ahead.append(len(decoded_packets) - 1.3 * given)
    assert given == COUNT - 1 and max(ahead) < 50
