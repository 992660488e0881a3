"""Written video: its pictures, its times and its sound."""

from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from siamfda import InputError
from siamfda.boxes import Box
from siamfda.results import Result
from siamfda.video.drawing import Drawing
from siamfda.video.opening import open_source
from siamfda.video.writer import VideoOptions, VideoWriter, parse_size
from tests.helpers import write_video
from tests.video.clips import SMOOTH, read_whole
from tests.video.test_file import assert_shows, tagged

CLICKS = (0.6, 2.4, 3.2)  # seconds after frame 0


def rewrite(path, *span, results=None, output="out.mp4", **options):
    source = open_source(str(path), threads=1)
    with closing(VideoWriter(Path(output), source, VideoOptions(**options))) as writer:
        for timed in source.frames(*span):
            writer.write(timed, results or {})
    return writer.notes


def write_with_clicks(name, codec, rate, layout="stereo", sound_from=0.0, gap=(0, 0)):
    """Four seconds, whose sound begins late or has a gap."""
    with av.open(name, "w") as container:
        video = container.add_stream("libx264", 25, {"preset": "ultrafast", "g": "10"}, width=32, height=32)
        audio = container.add_stream(codec, rate, layout=layout)
        samples = np.zeros((audio.codec_context.channels, 4 * rate), np.float32)
        for time in CLICKS:
            samples[:, round(time * rate) :][:, : rate // 200] = 0.5 * np.cos(np.arange(rate // 200) / 9)
        for number in range(100):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), number, np.uint8))
            container.mux(video.encode(picture))
            if number / 25 >= sound_from and not gap[0] <= number / 25 < gap[1]:
                first = number * rate // 25
                frame = av.AudioFrame.from_ndarray(
                    samples[:, first : first + rate // 25].copy(), "fltp", layout
                )
                frame.sample_rate, frame.pts, frame.time_base = rate, first, Fraction(1, rate)
                container.mux(audio.encode(frame))
        container.mux([*video.encode(None), *audio.encode(None)])
    return name


def clicks_in(path):
    """Their times after the first picture's, and the length of the sound."""
    with av.open(str(path)) as container:
        origin = container.streams.video[0].start_time * container.streams.video[0].time_base
        frames = list(container.decode(audio=0))
    times = np.concatenate([one.time - origin + np.arange(one.samples) / one.sample_rate for one in frames])
    loud = times[np.abs(np.concatenate([one.to_ndarray()[0] for one in frames])) > 0.2].astype(float)
    return loud[np.diff(loud, prepend=-1) > 0.1].tolist(), times[-1]


@pytest.mark.parametrize(
    ("name", "codec", "rate", "options"),
    [
        ("a.mp4", "aac", 44100, {}),
        ("a.ts", "mp2", 48000, {"layout": "mono"}),
        ("a.mkv", "pcm_s16le", 96000, {"layout": "5.1", "sound_from": 0.4, "gap": (1.0, 2.2)}),
    ],
)
def test_sound_stays_in_step(name, codec, rate, options):
    write_with_clicks(name, codec, rate, **options)
    for first, last in ((0, 99), (53, 70)):
        assert rewrite(name, first, last) == []
        clicks, length = clicks_in("out.mp4")
        assert clicks == pytest.approx([t - first / 25 for t in CLICKS if first <= 25 * t <= last], abs=0.003)
        assert length == pytest.approx((last + 1 - first) / 25, abs=0.03)
        times = [timed.time for timed in read_whole("out.mp4")]
        assert times == pytest.approx(np.arange(last + 1 - first) / 25, abs=1e-4)


def test_sound_can_be_left_out_and_one_frame_can_have_it():
    for sound in (True, False):
        rewrite(write_with_clicks("a.mp4", "aac", 8000), 5, 5, sound=sound)
        with av.open("out.mp4") as container:
            assert (len(container.streams.audio), container.streams.video[0].frames) == (sound, 1)


def test_times_are_the_sources_and_sides_become_even():
    times = [5000, 5010, 5300, 5310, 7000]
    rewrite(write_video("a.mkv", [SMOOTH[:127, :191]] * 5, "ffv1", milliseconds=times))
    frames = read_whole("out.mp4")
    assert [1000 * timed.time + 5000 for timed in frames] == pytest.approx(times, abs=0.1)
    assert_shows(frames[0].frame, SMOOTH, 4)
    with av.open("out.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


@pytest.mark.parametrize(
    "options",
    [{"prepare": tagged(1, False)}, {"prepare": tagged(6, True)}, {"pixels": "bgra", "codec": "ffv1"}],
)
def test_colours_are_kept(options):
    rewrite(write_video("a.mkv", [SMOOTH], **options))
    assert_shows(read_whole("out.mp4")[0].frame, SMOOTH, 4)


@pytest.mark.parametrize("options", [{}, {"pixels": "bgra", "codec": "ffv1"}])
def test_follow_writes_the_crop_around_the_target(options):
    results = {"1": Result(Box(100, 60, 20, 20), 1, "tracking")}
    rewrite(
        write_video("a.mkv", [SMOOTH], **options), results=results, drawing=Drawing.parse(""), follow=(64, 48)
    )
    assert cv2.absdiff(read_whole("out.mp4")[0].frame.pixels(), SMOOTH[46:94, 78:142]).mean() < 4


def test_the_notes_name_what_blur_may_have_missed():
    results = {"face": Result(Box(10, 10, 20, 20), 0, "lost")}
    notes = rewrite(write_video("a.mkv", [SMOOTH] * 3), results=results, drawing=Drawing(blur=True))
    assert notes == ["blur may not cover face, which was lost in frames 0-2"]


def test_an_output_that_cannot_be_written_is_named():
    with pytest.raises(OSError, match=r"absent.out\.mp4"):
        rewrite(write_video("a.mkv", [SMOOTH] * 30), output="absent/out.mp4")


def test_sizes():
    assert parse_size("640x360") == parse_size(" 640 × 360") == (640, 360)
    for text in ("640", "640x", "-1x5", "0x100", "99999x99999"):
        with pytest.raises(InputError):
            VideoOptions(follow=parse_size(text))
