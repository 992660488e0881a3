"""Each kind of frame that a caller may pass, pictures of over 8 bits, and thumbnails."""

import av
import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from siamfda import InputError
from siamfda.frames.base import ArrayFrame
from siamfda.frames.conversion import FrameConverter
from siamfda.frames.yuv import Display, YuvFrame

BGR = cv2.resize(np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8), (192, 128))
RGB = BGR[..., ::-1].copy()
GREY = cv2.normalize(cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY), None, 0, 255, cv2.NORM_MINMAX)
THERMAL = GREY.astype(np.uint16) + 7900


@pytest.mark.parametrize(
    ("image", "rgb"),
    [
        (RGB, True),
        (RGB[..., ::-1], False),
        (BGR[..., ::-1], True),
        (torch.from_numpy(BGR).half() / 255, False),
        (cv2.cvtColor(RGB, cv2.COLOR_RGB2RGBA), True),
        (BGR.astype(np.uint16) * 257, False),
        (Image.fromarray(RGB), False),
        (Image.fromarray(RGB).convert("RGBA"), True),
        (torch.from_numpy(BGR), False),
        (torch.from_numpy(RGB), True),
        (torch.from_numpy(RGB).permute(2, 0, 1).contiguous(), False),
        (torch.from_numpy(RGB).permute(2, 0, 1) / 255, False),
        (av.VideoFrame.from_ndarray(RGB, "rgb24"), True),
    ],
)
def test_each_kind_gives_the_same_pixels(image, rgb):
    frame = FrameConverter(rgb).convert(image)
    assert np.array_equal(frame.pixels(), BGR)
    assert cv2.absdiff(frame.thumbnail(4, colour=True), cv2.resize(BGR, (48, 32))).mean() < 2


@pytest.mark.parametrize(("gain", "offset"), [(1 / 128, -1), (1.0, 0), (np.nan, 0)])
def test_a_float_tensor_of_another_scale_is_refused(gain, offset):
    with pytest.raises(InputError, match="outside 0 to 1"):
        FrameConverter().convert(torch.from_numpy(RGB) * gain + offset)


def test_floats_that_overshoot_a_little_are_clipped():
    frame = FrameConverter().convert(torch.tensor([[-0.1, 0.2, 1.1]]))
    assert frame.pixels()[0, :, 0].tolist() == [0, 51, 255]


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 50))
def test_a_thumbnail_has_one_size_for_every_kind_of_array(width, height, step):
    part = BGR[:height, :width]
    frames = map(FrameConverter().convert, (part, part.copy(), torch.from_numpy(part[..., 0]) / 255))
    assert {frame.thumbnail(step).shape for frame in frames} == {
        (max(height // step, 1), max(width // step, 1))
    }


@pytest.mark.parametrize("width", [192, 187])
def test_interleaved_chroma_gives_the_pixels_of_planes(width):
    planar = av.VideoFrame.from_ndarray(BGR[:, :width].copy(), "bgr24").reformat(format="yuv420p")
    first, second = map(FrameConverter().convert, (planar, planar.reformat(format="nv12")))
    assert cv2.absdiff(first.pixels(), second.pixels()).max() <= 2


def deep_yuv(luma):
    chroma = np.full((64, 192), 512, np.uint16)
    frame = av.VideoFrame(192, 128, "yuv420p10le")
    for plane, values in zip(frame.planes, (luma, chroma, chroma), strict=True):
        np.frombuffer(plane, np.uint16).reshape(plane.height, -1)[:, : plane.width] = values[:, : plane.width]
    return frame


@pytest.mark.parametrize(
    "image",
    [
        THERMAL,
        THERMAL.astype(">u2"),
        GREY.astype(np.int16) - 99,
        GREY.astype(np.uint16) * 4,
        Image.fromarray(THERMAL),
        av.VideoFrame.from_ndarray(THERMAL, "gray16le"),
        av.VideoFrame.from_ndarray(cv2.merge([THERMAL] * 3), "rgb48le"),
        deep_yuv(GREY.astype(np.uint16) // 2 + 300),
    ],
)
def test_deep_pictures_are_scaled_by_the_range_in_use(image):
    assert cv2.absdiff(FrameConverter().convert(image).pixels()[..., 0], GREY).max() <= 2


def test_levels_hold_through_noise_and_dead_pixels_and_follow_a_jump():
    converter, random = FrameConverter(), np.random.default_rng(1)
    levels = set()
    for _ in range(10):
        picture = THERMAL + random.integers(0, 5, THERMAL.shape, np.uint16)
        picture[0, :2] = 0, 65535
        assert converter.convert(picture).pixels().std() > GREY.std() / 2.1
        levels.add(converter.levels)
    assert len(levels) == 1
    converter.convert(np.full_like(THERMAL, 100))
    assert converter.levels in levels
    assert np.array_equal(converter.convert(THERMAL + 3000).pixels()[..., 0], GREY)


def test_levels_follow_a_drift_gradually():
    converter = FrameConverter()
    means = [converter.convert(THERMAL + 60 * (index > 0)).pixels().mean() for index in range(30)]
    assert np.abs(np.diff(means[1:])).max() < 7 and abs(means[-1] - means[0]) < 27


@given(st.booleans(), st.booleans(), st.integers(1, 20), st.booleans(), st.sampled_from(["", "10le"]))
def test_a_thumbnail_of_planes_is_that_of_the_shown_picture(transposed, flipped, step, colour, depth):
    decoded = av.VideoFrame.from_ndarray(BGR, "bgr24").reformat(format="yuv420p" + depth)
    frame = YuvFrame(decoded, Display(201, 163, transposed, flipped))
    small = frame.thumbnail(step, colour)
    assert small.shape[:2] == (163 // step, 201 // step)
    assert cv2.absdiff(small, ArrayFrame(frame.pixels()).thumbnail(step, colour)).mean() < 1.5
