"""Cutting a square window from a frame and resizing it to the network's input."""

from typing import NamedTuple

import cv2
import numpy as np

from siamfda.frames import Frame

Colour = tuple[int, int, int]


class Window(NamedTuple):
    """A square of frame pixels. It may overhang the frame, where it has the colour `fill`."""

    frame: Frame
    left: int
    top: int
    side: int
    fill: Colour

    def visible(self) -> tuple[int, int, int, int] | None:
        """Left, top, right and bottom of the part inside the frame, or None if there is none."""
        left, right = max(self.left, 0), min(self.left + self.side, self.frame.width)
        top, bottom = max(self.top, 0), min(self.top + self.side, self.frame.height)
        return (left, top, right, bottom) if left < right and top < bottom else None


def mean_colour(frame: Frame) -> Colour:
    blue, green, red = (
        int(total) // (frame.width * frame.height) for total in cv2.sumElems(frame.pixels())[:3]
    )
    return blue, green, red


def crop(window: Window, size: int) -> np.ndarray:
    """The window as uint8 BGR [size, size, 3], resized bilinearly as `cv2.resize` does."""
    bounds = window.visible()
    if bounds is None:
        return np.full((size, size, 3), window.fill, np.uint8)
    pixels = window.frame.region(*bounds)
    left, top = bounds[0] - window.left, bounds[1] - window.top
    right, bottom = window.side - left - pixels.shape[1], window.side - top - pixels.shape[0]
    if left or top or right or bottom:
        if window.side > 2 * size:
            return _sample(pixels, left, top, window, size)
        pixels = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=window.fill)
    return cv2.resize(pixels, (size, size))


def _sample(pixels: np.ndarray, left: int, top: int, window: Window, size: int) -> np.ndarray:
    """The same values without building the padded square, whose area has no bound."""
    step = window.side / size
    first = step / 2 - 0.5
    to_pixels = np.array([[step, 0, first - left], [0, step, first - top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_pixels, (size, size), flags=flags, borderValue=window.fill)
