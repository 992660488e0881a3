"""Where the pixels have not changed, the box does not change either.

The network's boxes are a little noisy, and each one places the next window. Around a still object that would
make the box tremble and slowly wander off.
"""

from typing import NamedTuple

import cv2
import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame, Window

PATCH_SIZE = 16
NOISE = 2.0  # grey levels: the mean difference that a sensor or a codec makes
CONTRAST_SHARE = 0.06  # of the patch's spread: about the difference that a shift by 2% of its size makes


def _patch(frame: Frame, box: Box) -> np.ndarray:
    side = max(round(max(box.w, box.h)), 1)
    left, top = (round(middle - side / 2) for middle in box.centre)
    fine = Window(frame, left, top, side, (0, 0, 0)).crop(2 * PATCH_SIZE)
    return cv2.resize(fine, (PATCH_SIZE, PATCH_SIZE), interpolation=cv2.INTER_AREA)


class Rest(NamedTuple):
    """A box at which a target may have come to rest, and its pixels then."""

    box: Box
    patch: np.ndarray

    @classmethod
    def at(cls, frame: Frame, box: Box) -> "Rest":
        return cls(box, _patch(frame, box))

    def is_unchanged(self, frame: Frame) -> bool:
        difference = cv2.norm(_patch(frame, self.box), self.patch, cv2.NORM_L1) / self.patch.size
        return difference < NOISE + CONTRAST_SHARE * cv2.meanStdDev(self.patch)[1].item(1)
