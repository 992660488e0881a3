"""A frame's number and time are the file's own, also after damage."""

import io
import itertools
from pathlib import Path

import av
import numpy as np
import pytest

from siamfda.video.opening import open_source
from siamfda.video.source import Position
from tests.video.clips import B_FRAMES, NO_B_FRAMES, read_all, shown_number, uneven_stamps, write_numbered

HEVC = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=20:pools=none"}


def packet_spans(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def blank_packets(path, first, last):
    spans, content = packet_spans(path), bytearray(path.read_bytes())
    begin, end = spans[first][0] + 20, spans[last][0] + 20
    content[begin:end] = bytes(end - begin)
    path.write_bytes(content)
    return path


def cut_out_packets(path, first, last):
    spans, content = packet_spans(path), path.read_bytes()
    path.write_bytes(content[: spans[first][0]] + content[spans[last][0] :])
    return path


def assert_whole(path, count, times):
    frames, damage = read_all(path)
    assert damage is None
    assert [timed.number for timed in frames] == [shown_number(timed.frame) for timed in frames]
    assert len(frames) == count and [timed.time for timed in frames] == pytest.approx(times, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((f"a.{ending}", "libx264", B_FRAMES) for ending in ("mp4", "mkv", "ts", "avi", "flv", "h264")),
        ("a.ts", "libx264", {"preset": "veryfast", "x264-params": "tff=1"}),
        ("a.hevc", "libx265", HEVC),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.avi", "mjpeg", {}),
        ("a.mpg", "mpeg2video", {"bf": "2"}),
    ],
)
def test_times_are_those_of_the_stated_rate(name, codec, options):
    assert_whole(write_numbered(name, 45, codec, options, rate=60), 45, np.arange(45) / 60)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_variable_rate_is_not_taken_for_damage(name):
    stamps = uneven_stamps(60)
    assert_whole(write_numbered(name, 60, stamps=stamps), 60, stamps / 1000)


def copy_packets(source, target, muxer, keep=lambda number: True):
    with av.open(str(source)) as reading, av.open(target, "w", muxer) as writing:
        stream = writing.add_stream_from_template(reading.streams.video[0])
        for number, packet in enumerate(reading.demux(video=0)):
            if packet.size and keep(number):
                packet.stream = stream
                writing.mux(packet)


def test_an_avi_that_was_written_to_a_pipe_is_whole():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    copy_packets(write_numbered("a.avi", 30, "mpeg4", {}), pipe := Pipe(), "avi")
    Path("piped.avi").write_bytes(pipe.getvalue())
    assert_whole("piped.avi", 30, np.arange(30) / 25)


@pytest.mark.parametrize("options", [B_FRAMES, NO_B_FRAMES])
@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("a.mp4", blank_packets),
        ("a.mkv", blank_packets),
        ("a.avi", blank_packets),
        ("a.flv", blank_packets),
        ("a.ts", blank_packets),
        ("a.ts", cut_out_packets),
    ],
)
@pytest.mark.parametrize("packets", [(28, 33), (35, 47)])
def test_numbers_hold_across_damage(name, harm, options, packets):
    path = harm(write_numbered(name, options=options), *packets)
    frames, damage = read_all(path)
    assert "damaged" in damage
    clean = [timed for timed in frames if not 20 <= timed.number < 60]  # from the next key frame on
    assert [timed.number for timed in clean] == [*range(20), *range(60, 100)]
    assert all(timed.number == shown_number(timed.frame) for timed in clean)
    assert [timed.time for timed in clean] == pytest.approx([timed.number / 25 for timed in clean])
    part, damage = read_all(path, 70, 75)
    assert [shown_number(timed.frame) for timed in part] == list(range(70, 76)) and "damaged" in damage


def test_numbers_hold_where_the_decoder_drops_b_frames_without_a_word():
    frames, damage = read_all(blank_packets(write_numbered("a.avi", 60, "mpeg4", {"bf": "2"}), 14, 20))
    assert "damaged" in damage
    assert [(timed.number, shown_number(timed.frame)) for timed in frames[-2:]] == [(58, 58), (59, 59)]


def test_reading_stops_where_nothing_tells_how_many_frames_were_lost():
    path = cut_out_packets(write_numbered("a.ts", options=NO_B_FRAMES, stamps=uneven_stamps(100)), 35, 47)
    frames, damage = read_all(path)
    assert "cannot be numbered" in damage and 30 <= len(frames) <= 35
    assert all(timed.number == shown_number(timed.frame) for timed in frames)


def test_damage_after_the_end_does_not_matter():
    frames, damage = read_all(blank_packets(write_numbered("a.mp4"), 70, 75), 0, 30)
    assert damage is None and len(frames) == 31


@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_cut_file_gives_its_frames_and_then_an_error(name, muxer):
    path = write_numbered(name, muxer=muxer)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, damage = read_all(path)
    assert "damaged or cut short near frame" in damage and 30 < len(frames) < 60


def test_a_recording_that_begins_between_key_frames_starts_at_its_first_picture():
    copy_packets(write_numbered("a.ts", 60, options=NO_B_FRAMES), "late.ts", "mpegts", lambda n: n >= 7)
    frames, damage = read_all("late.ts")
    assert damage is None and frames[0].time == 0
    assert [(timed.number, shown_number(timed.frame)) for timed in frames] == list(enumerate(range(20, 60)))


def test_the_default_stream_is_played():
    with av.open("two.mkv", "w") as container:
        streams = [container.add_stream("mpeg4", 25, width=width, height=32) for width in (32, 64)]
        streams[0].disposition, streams[1].disposition = 0, av.stream.Disposition.default
        for stream, picture in itertools.product(streams, [np.zeros((32, 32, 3), np.uint8), None]):
            container.mux(stream.encode(picture if picture is None else av.VideoFrame.from_ndarray(picture)))
    assert [timed.frame.width for timed in read_all("two.mkv")[0]] == [64]


def test_a_time_picks_the_first_frame_at_or_after_it():
    source = open_source(str(write_numbered("a.avi")))
    frames = source.frames(Position.parse("2s"), Position.parse("2.1s"))
    assert [shown_number(timed.frame) for timed in frames] == [50, 51, 52]
