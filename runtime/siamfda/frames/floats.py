"""A frame of floats from 0 to 1, which become bytes only where they are asked for."""

import math
from functools import cached_property

import cv2
import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame, Frame, cell_centres, check_shape
from siamfda.frames.crop import Colour
from siamfda.frames.levels import to_bytes

CHECKED_PIXELS = 64 * 64
OVERSHOOT = 0.25  # beyond 0 and 1, as a sharp resize leaves it; further out, the picture has another scale


class FloatFrame(Frame):
    """Its channels are as those of an `ArrayFrame`."""

    def __init__(self, array: np.ndarray, rgb: bool) -> None:
        check_shape(array.shape)
        self.array, self.rgb = array, rgb
        self.height, self.width = array.shape[:2]
        self._samples = cell_centres(array, max(math.isqrt(self.width * self.height // CHECKED_PIXELS), 1))
        if not np.abs(self._samples - 0.5).max() <= 0.5 + OVERSHOOT:
            raise InputError("the frame is a float tensor outside 0 to 1; pass uint8, or scale it")

    def _as_bytes(self, part: np.ndarray) -> ArrayFrame:
        planes = np.moveaxis(np.atleast_3d(part), 2, 0)  # a tensor's planes usually lie apart
        return ArrayFrame(cv2.merge([to_bytes(plane, (0, 1)) for plane in planes]), self.rgb)

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        return self._as_bytes(self.array[top:bottom, left:right]).pixels()

    def thumbnail(self, step: int, colour: bool = False) -> np.ndarray:
        return self._as_bytes(cell_centres(self.array, step)).thumbnail(1, colour)

    @cached_property
    def mean_colour(self) -> Colour:
        return self._as_bytes(self._samples).mean_colour
