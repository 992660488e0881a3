"""Reading video as a player shows it, and writing it."""

import time
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from siamfda import InputError
from siamfda.frames.base import ArrayFrame, Window
from siamfda.frames.yuv import Display, YuvFrame
from siamfda.video.encoding import Encoder
from siamfda.video.opening import open_source
from siamfda.video.reader import Position
from tests.helpers import SCENE, write_clip, write_video

SMOOTH = cv2.resize(np.random.default_rng(0).integers(20, 236, (5, 7, 3), np.uint8), (192, 128))


def shots(path):
    return list(open_source(str(path)).shots())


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
    assert_shows(shots(write_video("Zoë 犬:1.mkv", [SMOOTH], **options))[0].frame, SMOOTH)


def test_grey_and_odd_sizes():
    grey = cv2.cvtColor(cv2.cvtColor(SMOOTH, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    assert_shows(shots(write_video("grey.mkv", [grey], "ffv1", "gray"))[0].frame, grey)
    assert_shows(shots(write_video("odd.mkv", [SMOOTH[:-1, :-1]], "ffv1"))[0].frame, SMOOTH[:-1, :-1].copy())


@pytest.mark.parametrize(("turns", "mirrored"), [(1, False), (2, False), (3, False), (0, True), (1, True)])
def test_phone_video_is_turned(turns, mirrored):
    path = write_video(
        "phone.mp4", [SMOOTH], prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored)
    )
    assert_shows(shots(path)[0].frame, np.rot90(SMOOTH, turns)[:, :: -1 if mirrored else 1].copy())


def test_wide_pixels_are_stretched():
    path = write_video(
        "dvd.mp4", [SMOOTH], prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(3, 2))
    )
    assert_shows(shots(path)[0].frame, cv2.resize(SMOOTH, (288, 128)))


@given(
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.integers(-40, 90),
    st.integers(-40, 90),
    st.integers(30, 300),
)
def test_a_lazy_crop_is_the_crop_of_the_shown_picture(transposed, flip_x, flip_y, left, top, side):
    decoded = av.VideoFrame.from_ndarray(SMOOTH, "bgr24").reformat(format="yuv420p")
    frame = YuvFrame(decoded, Display(200, 160, transposed, flip_x, flip_y))
    lazy, plain = (
        Window(f, left, top, side, (90, 120, 150)).crop(127) for f in (frame, ArrayFrame(frame.pixels()))
    )
    assert np.median(cv2.absdiff(lazy, plain)) <= 1 and cv2.absdiff(lazy, plain).mean() < 2


def test_a_size_change_keeps_the_first_size_and_time_runs_on():
    parts = [
        write_video(Path(f"{n}.ts"), [cv2.resize(SMOOTH, None, fx=n, fy=n)] * 3).read_bytes() for n in (1, 2)
    ]
    Path("both.ts").write_bytes(b"".join(parts))
    read = shots("both.ts")
    assert [shot.time for shot in read] == pytest.approx(np.arange(6) * 0.04)
    assert_shows(read[-1].frame, SMOOTH)


def test_tags_that_are_not_utf8():
    path = write_video(Path("a.mkv"), [SMOOTH], prepare=lambda stream: stream.metadata.update(title="Cafe"))
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert len(shots(path)) == 1


def test_8k():
    frame = shots(write_video("8k.mp4", [cv2.resize(SMOOTH, (7680, 4320))]))[0].frame
    assert (frame.width, frame.height) == (7680, 4320)
    assert (
        cv2.absdiff(
            Window(frame, 0, 0, 4320, (0, 0, 0)).crop(128), cv2.resize(SMOOTH[:, :108], (128, 128))
        ).mean()
        < 3
    )


def test_written_video_is_h264_with_the_times_given():
    times, encoder = [5.0, 5.01, 5.3, 5.31, 7.0], Encoder(Path("out.mp4"), 191, 127, 25)
    for moment in times:
        encoder.write(SMOOTH[:127, :191], moment)
    encoder.close()
    read = shots("out.mp4")
    assert [shot.time + 5 for shot in read] == pytest.approx(times, abs=1e-4)
    assert_shows(read[0].frame, SMOOTH, 4)
    with av.open("out.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_cut_file_gives_its_frames_and_then_an_error(name, muxer):
    path = write_video(Path(name), [SCENE.frame(index) for index in range(50)], muxer=muxer)
    assert len(shots(path)) == 50
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    read = []
    with pytest.raises(InputError, match="damaged or cut short near frame"):
        read.extend(open_source(name).shots())
    assert 10 < len(read) < 40


def test_damage_in_the_middle_is_passed_over_and_reported():
    content = bytearray((path := write_clip(Path("a.mp4"), 50)).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 20000] = bytes(20000)
    path.write_bytes(content)
    read = []
    with pytest.raises(InputError, match="damaged"):
        read.extend(open_source("a.mp4").shots())
    assert read[-1].time == pytest.approx(49 * 0.04)


def test_a_folder_is_in_natural_order_without_strays_and_turned_by_exif():
    (folder := Path("Zoë")).mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    for number in (10, 9, 1, 100, 2):
        Image.new("L", (40, 20), number).save(folder / f"frame{number}.JPG", exif=exif)
    Image.new("L", (9, 9)).save(folder / "cover.png")
    for stray in ("._frame1.JPG", "Thumbs.db", "notes.txt"):
        (folder / stray).write_text("stray")
    read = shots(folder)
    assert [shot.frame.mean_colour[0] for shot in read] == [1, 2, 9, 10, 100]
    assert (read[0].frame.width, read[0].frame.height, read[3].time) == (20, 40, 0.1)


def test_a_camera_reconnects_and_then_times_out(monkeypatch):
    pictures = [SMOOTH, SMOOTH, None, SMOOTH[:64]]

    class Capture:
        __init__ = release = lambda *_: None
        get = staticmethod(lambda _: 0)
        read = staticmethod(lambda: (time.sleep(0.01), pictures.pop(0) if pictures else None))

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    read = []
    with pytest.raises(InputError, match="no frame from camera 0 for"):
        read.extend(open_source("0", timeout=0.2).shots())
    assert [(shot.number, shot.frame.height) for shot in read] == [(0, 128), (1, 128), (2, 128)]
    assert read[0].time < read[1].time < read[2].time


@pytest.mark.parametrize(
    ("text", "expected"), [("12", (12, False)), ("2.5s", (2.5, True)), ("1:02:03.5", (3723.5, True))]
)
def test_positions(text, expected):
    assert Position.parse(text) == expected
