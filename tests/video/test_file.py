"""Reading a video as a player shows it."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from siamfda.frames.base import ArrayFrame, Window
from tests.helpers import write_video
from tests.video.clips import SMOOTH, read_whole


def assert_shows(frame, expected, levels=3):
    assert frame.pixels().shape == expected.shape
    assert cv2.absdiff(frame.pixels(), expected).mean() < levels
    ours, theirs = (Window(f, -30, 20, 150, (5, 99, 200)).crop(127) for f in (frame, ArrayFrame(expected)))
    assert cv2.absdiff(ours, theirs).mean() < levels
    assert np.abs(np.subtract(frame.mean_colour, ArrayFrame(expected).mean_colour)).max() <= levels


def tagged(space, full):
    def prepare(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = space, 1 + full
        return {
            "dst_colorspace": {1: "ITU709", 6: "ITU601"}[space],
            "dst_color_range": "JPEG" if full else "MPEG",
        }

    return prepare


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pixels": "yuv420p10le"},
        {"pixels": "yuv422p"},
        {"pixels": "yuvj420p", "codec": "mjpeg"},
        {"pixels": "yuva420p", "codec": "ffv1"},
        {"pixels": "bgra", "codec": "ffv1"},
        {"prepare": tagged(1, False)},
        {"prepare": tagged(6, True)},
    ],
)
def test_pixel_formats_and_colour_spaces(options):
    assert_shows(read_whole(write_video("Zoë 犬:1.mkv", [SMOOTH], **options))[0].frame, SMOOTH)


def test_grey_and_odd_sizes():
    grey = cv2.cvtColor(cv2.cvtColor(SMOOTH, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    assert_shows(read_whole(write_video("grey.mkv", [grey], "ffv1", "gray"))[0].frame, grey)
    assert_shows(
        read_whole(write_video("odd.mkv", [SMOOTH[:-1, :-1]], "ffv1"))[0].frame, SMOOTH[:-1, :-1].copy()
    )


@pytest.mark.parametrize(("turns", "mirrored"), [(1, False), (2, False), (3, False), (0, True), (1, True)])
def test_phone_video_is_turned(turns, mirrored):
    path = write_video(
        "phone.mp4", [SMOOTH], prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored)
    )
    assert_shows(read_whole(path)[0].frame, np.rot90(SMOOTH, turns)[:, :: -1 if mirrored else 1].copy())


def test_wide_pixels_are_stretched():
    path = write_video(
        "dvd.mp4", [SMOOTH], prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(3, 2))
    )
    assert_shows(read_whole(path)[0].frame, cv2.resize(SMOOTH, (288, 128)))


def test_a_size_change_keeps_the_first_size_and_time_runs_on():
    parts = [
        write_video(Path(f"{n}.ts"), [cv2.resize(SMOOTH, None, fx=n, fy=n)] * 3).read_bytes() for n in (1, 2)
    ]
    Path("both.ts").write_bytes(b"".join(parts))
    read = read_whole("both.ts")
    assert [timed.time for timed in read] == pytest.approx(np.arange(6) * 0.04)
    assert_shows(read[-1].frame, SMOOTH)


def test_tags_that_are_not_utf8():
    path = write_video(Path("a.mkv"), [SMOOTH], prepare=lambda stream: stream.metadata.update(title="Cafe"))
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert len(read_whole(path)) == 1


def test_8k():
    frame = read_whole(write_video("8k.mp4", [cv2.resize(SMOOTH, (7680, 4320))]))[0].frame
    assert (frame.width, frame.height) == (7680, 4320)
    assert (
        cv2.absdiff(
            Window(frame, 0, 0, 4320, (0, 0, 0)).crop(128), cv2.resize(SMOOTH[:, :108], (128, 128))
        ).mean()
        < 3
    )


@pytest.mark.parametrize(("pixels", "codec"), [("gray16le", "ffv1"), ("yuv420p10le", "ffv1")])
def test_thermal_video_is_scaled_by_the_range_in_use(pixels, codec):
    grey = cv2.cvtColor(SMOOTH, cv2.COLOR_BGR2GRAY)
    with av.open("thermal.mkv", "w") as container:
        stream = container.add_stream(codec, 25, width=192, height=128, pix_fmt=pixels)
        frame = av.VideoFrame(192, 128, pixels)
        for plane in frame.planes:
            plane.update(np.full(plane.buffer_size // 2, 512, np.uint16))
        frame.planes[0].update(grey.astype(np.uint16) // 2 + 300)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    shown = read_whole("thermal.mkv")[0].frame.pixels()[..., 0]
    assert np.ptp(shown) > 240 and np.corrcoef(shown.ravel(), grey.ravel())[0, 1] > 0.99
