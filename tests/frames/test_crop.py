"""Crops of frames in arrays."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siamfda.frames.base import ArrayFrame, Window

NOISE = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)


@given(
    left=st.integers(-500, 200),
    top=st.integers(-500, 200),
    side=st.integers(1, 700),
    size=st.sampled_from([127, 255]),
)
def test_a_crop_is_the_resized_padded_square(left, top, side, size):
    canvas = cv2.copyMakeBorder(NOISE, *[900] * 4, cv2.BORDER_CONSTANT, value=(9, 99, 199))
    expected = cv2.resize(canvas[900 + top :, 900 + left :][:side, :side], (size, size))
    assert (
        np.abs(
            Window(ArrayFrame(NOISE), left, top, side, (9, 99, 199)).crop(size).astype(int) - expected
        ).max()
        <= 1
    )


def test_a_vast_overhang_needs_no_vast_square():
    assert (
        Window(ArrayFrame(NOISE), -(10**6), -(10**6), 3 * 10**6, (1, 2, 3)).crop(255)[0] == (1, 2, 3)
    ).all()
