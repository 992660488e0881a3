"""What counts as a frame, and the limits on its size."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from siamfda.errors import InputError
from siamfda.frames.crop import Colour, resize_padded

Bounds = tuple[int, int, int, int]  # left, top, right, bottom
MAX_FRAME_SIDE = 16384
MAX_FRAME_PIXELS = 8192 * 8192


class Subsampled(NamedTuple):
    """A picture as a decoder left it: 8-bit Y, U and V planes, the right way up."""

    planes: list[np.ndarray]
    steps: list[tuple[int, int]]  # the picture's pixels to one of each plane's, across and down
    to_bgr: np.ndarray  # 3×4
    levels: Callable[[Colour], Sequence[float]]  # a colour's Y, U and V

    @property
    def pixel_bytes(self) -> float:
        return 1 + 2 / (self.steps[1][0] * self.steps[1][1])


class Frame(ABC):
    """A picture that yields BGR pixels a region at a time, so that a tracker pays only for its window."""

    width: int
    height: int

    @abstractmethod
    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """uint8 BGR [bottom - top, right - left, 3]; the bounds are non-empty and inside the frame."""

    def pixels(self) -> np.ndarray:
        return self.region(0, 0, self.width, self.height)

    def __deepcopy__(self, memo: object) -> "Frame":
        """A frame that a tracker keeps is never changed, so its copies can share it."""
        return self

    def crop(self, window: "Window", size: int) -> np.ndarray:
        bounds = window.visible()
        if bounds is None:
            return np.full((size, size, 3), window.fill, np.uint8)
        left, top = bounds[0] - window.left, bounds[1] - window.top
        return resize_padded(self.region(*bounds), left, top, window.side, window.fill, size)

    def thumbnail(self, step: int, colour: bool = False) -> np.ndarray:
        """The picture with one pixel for each whole cell of `step` by `step`, as uint8 grey or BGR.

        Each is sampled at its cell's centre, so the cost does not grow with the frame.
        """
        return ArrayFrame(self.pixels()).thumbnail(step, colour)

    @cached_property
    def subsampled(self) -> Subsampled | None:
        """Its planes, where a GPU can take them as they are."""
        return None

    @cached_property
    def mean_colour(self) -> Colour:
        blue, green, red = (
            int(total) // (self.width * self.height) for total in cv2.sumElems(self.pixels())[:3]
        )
        return blue, green, red

    @cached_property
    def kept(self) -> "Frame":
        """The same picture, safe from a caller who reuses its memory."""
        return ArrayFrame(self.pixels().copy())


class Window(NamedTuple):
    """A square of frame pixels. It may overhang the frame, where it has the colour `fill`."""

    frame: Frame
    left: int
    top: int
    side: int
    fill: Colour

    @classmethod
    def whole(cls, crop: np.ndarray) -> "Window":
        return cls(ArrayFrame(crop), 0, 0, len(crop), (0, 0, 0))

    def visible(self) -> Bounds | None:
        """The part inside the frame, or None if there is none."""
        left, right = max(self.left, 0), min(self.left + self.side, self.frame.width)
        top, bottom = max(self.top, 0), min(self.top + self.side, self.frame.height)
        return (left, top, right, bottom) if left < right and top < bottom else None

    def crop(self, size: int) -> np.ndarray:
        """uint8 BGR [size, size, 3], resized bilinearly as `cv2.resize` does."""
        return self.frame.crop(self, size)


class ArrayFrame(Frame):
    """A grey, BGR or BGRA array in host memory, or with `rgb` an RGB or RGBA one."""

    def __init__(self, array: np.ndarray, rgb: bool = False) -> None:
        check_layout(array.shape, array.dtype)
        if array.shape[2:] == (3,) and array.strides[2] < 0:  # OpenCV would copy it a byte at a time
            array, rgb = array[..., ::-1], not rgb
        self.array, self.rgb = array, rgb
        self.height, self.width = array.shape[:2]

    def _bgr(self, part: np.ndarray) -> np.ndarray:
        if part.ndim == 2 or part.shape[2] == 1:
            return cv2.cvtColor(part, cv2.COLOR_GRAY2BGR)
        if part.strides[2] > 1:  # OpenCV would gather separate planes a byte at a time
            part = cv2.merge([part[..., channel] for channel in range(3)])
        if self.rgb:
            return cv2.cvtColor(part, cv2.COLOR_RGB2BGR)
        return part if part.shape[2] == 3 else cv2.cvtColor(part, cv2.COLOR_BGRA2BGR)

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        return self._bgr(self.array[top:bottom, left:right])

    def thumbnail(self, step: int, colour: bool = False) -> np.ndarray:
        columns, rows = thumbnail_size(self, step)
        if self.array.flags.c_contiguous:
            small = cv2.resize(self.array[: rows * step, : columns * step], (columns, rows))
        else:  # OpenCV would first copy all of it
            small = cell_centres(self.array, step).copy()
        return self._bgr(small) if colour else cv2.cvtColor(self._bgr(small), cv2.COLOR_BGR2GRAY)


def thumbnail_size(frame: Frame, step: int) -> tuple[int, int]:
    return max(frame.width // step, 1), max(frame.height // step, 1)


def cell_centres(array: np.ndarray, step: int) -> np.ndarray:
    """A view of the middle pixel of each whole cell of `step` by `step`."""
    down, across = (min(step, length) for length in array.shape[:2])
    rows, columns = array.shape[0] // down, array.shape[1] // across
    return array[down // 2 : rows * down : down, across // 2 : columns * across : across]


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise InputError(f"the frame is empty ({width}x{height}); pass a decoded picture")
    if max(width, height) > MAX_FRAME_SIDE or width * height > MAX_FRAME_PIXELS:
        raise InputError(
            f"a {width}x{height} frame is over the limit of {MAX_FRAME_SIDE} pixels a side "
            f"and {MAX_FRAME_PIXELS:,} in all; scale it down"
        )


def check_layout(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype != np.uint8:
        raise InputError(f"the frame is {dtype}; convert it to uint8, 0 to 255")
    check_shape(shape)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 and not (len(shape) == 3 and shape[2] in (1, 3, 4)):
        raise InputError(f"the frame has shape {shape}; pass height x width, with 1, 3 or 4 channels last")
    check_size(shape[1], shape[0])
