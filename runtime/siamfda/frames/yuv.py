"""A decoded video frame that converts colour only for the pixels that are asked for."""

import copy
import re
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from siamfda.frames.base import Frame, Subsampled, Window, thumbnail_size
from siamfda.frames.crop import Colour, resizing, sample
from siamfda.frames.levels import to_bytes

if TYPE_CHECKING:
    import av

_PLANAR = re.compile(r"yuv[aj]?4[0-4][0-4]p(\d+le)?|nv12")
# The red and blue shares of luma, by FFmpeg's number for the colour space. Any other is BT.601.
_LUMA = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_FULL_RANGE = 2


class ColourSpace(NamedTuple):
    """What a video's Y, U and V mean, in FFmpeg's numbers."""

    matrix: int = 6  # BT.601, which OpenCV's conversions use
    full_range: bool = False
    primaries: int = 2  # not stated
    transfer: int = 2


class Display(NamedTuple):
    """How a player shows a stream's frames."""

    width: int
    height: int
    transposed: bool = False
    flip_x: bool = False  # after any transposition
    flip_y: bool = False

    def show(self, stored: np.ndarray) -> np.ndarray:
        image = cv2.transpose(stored) if self.transposed else stored
        if self.flip_x or self.flip_y:
            image = cv2.flip(image, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        size = (self.width, self.height)
        return image if image.shape[1::-1] == size else cv2.resize(image, size)


@cache
def _to_stored(display: Display, width: float, height: float) -> np.ndarray:
    """The matrix from shown pixels to those of a stored plane of this size."""
    matrix = np.eye(3)
    for axis, (flip, size) in enumerate([(display.flip_x, display.width), (display.flip_y, display.height)]):
        if flip:
            matrix[axis, axis], matrix[axis, 2] = -1, size - 1
    across, down = (display.height, display.width) if display.transposed else (display.width, display.height)
    return resizing(0, 0, width / across, height / down) @ (
        matrix[[1, 0, 2]] if display.transposed else matrix
    )


@cache
def colour_matrices(space: int, full: bool, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """3×4 matrices from Y, U, V to B, G, R, and back."""
    red, blue = _LUMA.get(space, (0.299, 0.114))
    unit = 2 ** (bits - 8)
    luma_span, chroma_span, black = (
        (2**bits - 1, 2**bits - 1, 0) if full else (219 * unit, 224 * unit, 16 * unit)
    )
    luma = np.array([blue, 1 - red - blue, red])
    to_yuv = np.eye(4)
    to_yuv[0, :3] = luma * luma_span / 255
    to_yuv[1, :3] = ((1, 0, 0) - luma) / (2 - 2 * blue) * chroma_span / 255
    to_yuv[2, :3] = ((0, 0, 1) - luma) / (2 - 2 * red) * chroma_span / 255
    to_yuv[:3, 3] = black, 128 * unit, 128 * unit
    return np.linalg.inv(to_yuv)[:3], to_yuv[:3]


@lru_cache
def yuv_levels(space: int, full: bool, bits: int, colour: Colour) -> list[float]:
    return list((colour_matrices(space, full, bits)[1] @ (*colour, 1)).tolist())


def _planes(decoded: "av.VideoFrame", bits: int) -> list[np.ndarray]:
    """Y, U and V. They are views of the decoder's memory, unless U and V are interleaved there."""
    stored = decoded.planes[:3]
    rows = [np.frombuffer(plane, "u1" if bits == 8 else "<u2").reshape(plane.height, -1) for plane in stored]  # type: ignore[call-overload]
    if decoded.format.name == "nv12":
        pairs = rows[1][:, : 2 * stored[1].width].reshape(stored[1].height, -1, 2)
        return [rows[0][:, : stored[0].width], *cv2.split(pairs)]
    return [values[:, : plane.width] for values, plane in zip(rows, stored, strict=True)]


class YuvFrame(Frame):
    def __init__(self, decoded: "av.VideoFrame", display: Display) -> None:
        self.display, self.width, self.height = display, display.width, display.height
        layout = decoded.format
        self.bits = bits = layout.components[0].bits
        self.colour_space = ColourSpace(
            decoded.colorspace,
            decoded.color_range == _FULL_RANGE or layout.name.startswith("yuvj"),
            decoded.color_primaries,
            decoded.color_trc,
        )
        self.to_bgr = colour_matrices(*self.colour_space[:2], bits)[0]
        self.levels = partial(yuv_levels, *self.colour_space[:2], bits)
        self.planes = _planes(decoded, bits)

    @cached_property
    def subsampled(self) -> Subsampled | None:
        sizes = [plane.shape[::-1] for plane in self.planes]
        upright, ragged = (
            self.display == Display(*sizes[0]),
            self.width % sizes[1][0] or self.height % sizes[1][1],
        )
        if self.planes[0].dtype != np.uint8 or not upright or ragged:
            return None
        steps = [(self.width // across, self.height // down) for across, down in sizes]
        return Subsampled(self.planes, steps, self.to_bgr, self.levels)

    def _bgr(self, planes: list[np.ndarray]) -> np.ndarray:
        bgr = cv2.transform(cv2.merge(planes), self.to_bgr)
        return bgr if bgr.dtype == np.uint8 else cv2.convertScaleAbs(bgr)

    def crop(self, window: Window, size: int) -> np.ndarray:
        """Resampling and colour conversion are both linear, so the cheaper order serves."""
        step = window.side / size
        to_shown = resizing(window.left, window.top, step, step)
        fills = self.levels(window.fill)
        return self._bgr(
            [
                sample(plane, _to_stored(self.display, *plane.shape[::-1]) @ to_shown, size, [fill])
                for plane, fill in zip(self.planes, fills, strict=True)
            ]
        )

    def resampled(self, plane: np.ndarray, to_shown: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """A picture of `size` from one of the planes. `to_shown` maps its pixels to the frame's."""
        to_plane = _to_stored(self.display, *plane.shape[::-1]) @ to_shown
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, to_plane[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        to_shown, size = resizing(left, top, 1, 1), (right - left, bottom - top)
        return self._bgr([self.resampled(plane, to_shown, size) for plane in self.planes])

    def thumbnail(self, step: int, colour: bool = False) -> np.ndarray:
        to_shown, size = resizing(0, 0, step, step), thumbnail_size(self, step)
        if colour:
            return self._bgr([self.resampled(plane, to_shown, size) for plane in self.planes])
        luma = self.resampled(self.planes[0], to_shown, size)
        black, white = self.levels((0, 0, 0))[0], self.levels((255, 255, 255))[0]
        return to_bytes(luma, (black, white))

    @cached_property
    def mean_colour(self) -> Colour:
        means = [cv2.mean(plane)[0] for plane in self.planes]
        blue, green, red = (self.to_bgr @ (*means, 1)).clip(0, 255).astype(int).tolist()
        return blue, green, red

    @cached_property
    def kept(self) -> Frame:
        # A twin, since a frame that held itself would wait for the cycle collector.
        return copy.copy(self)


@cache
def is_planar(pixel_format: str) -> bool:
    """Whether `YuvFrame` takes frames of this FFmpeg format."""
    return bool(_PLANAR.fullmatch(pixel_format))
