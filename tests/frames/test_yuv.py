"""Frames that convert only the pixels that are asked for."""

import av
import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siamfda.frames.base import ArrayFrame, Window
from siamfda.frames.yuv import Display, YuvFrame
from tests.video.clips import SMOOTH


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
