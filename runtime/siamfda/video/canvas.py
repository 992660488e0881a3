"""A copy of a frame to draw on: as BGR for the screen, or as the planes that an encoder takes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Bounds, Frame
from siamfda.frames.crop import Colour, resizing
from siamfda.frames.yuv import ColourSpace, YuvFrame, colour_matrices, yuv_levels

FONT = cv2.FONT_HERSHEY_SIMPLEX
BLACK = (0, 0, 0)


class Canvas(ABC):
    """Coordinates are the picture's pixels and colours are BGR, whatever the planes hold."""

    planes: list[np.ndarray]
    steps: Sequence[int]  # the picture's pixels to one of each plane's
    width: int
    height: int

    @abstractmethod
    def _inks(self, colour: Colour) -> Sequence[Sequence[float]]:
        """The colour as each plane holds it."""

    @abstractmethod
    def _split(self, image: np.ndarray) -> Sequence[np.ndarray]:
        """A BGR image as each plane holds it, at its full size."""

    def clipped(self, bounds: Bounds) -> Bounds | None:
        """The part on the canvas, widened to whole pixels of every plane; None if there is none."""
        step = max(self.steps)
        left, top = (max(edge // step * step, 0) for edge in bounds[:2])
        right, bottom = (-(-edge // step) * step for edge in bounds[2:])
        right, bottom = min(right, self.width), min(bottom, self.height)
        return (left, top, right, bottom) if left < right and top < bottom else None

    def _parts(self, bounds: Bounds) -> Iterator[np.ndarray]:
        if visible := self.clipped(bounds):
            for plane, step in zip(self.planes, self.steps, strict=True):
                left, top, right, bottom = (edge // step for edge in visible)
                yield plane[top:bottom, left:right]

    def fill(self, bounds: Bounds, colour: Colour) -> None:
        for part, ink in zip(self._parts(bounds), self._inks(colour), strict=False):
            cv2.rectangle(part, (0, 0), part.shape[1::-1], ink, cv2.FILLED)

    def line(self, points: np.ndarray, colour: Colour, thickness: int) -> None:
        for plane, step, ink in zip(self.planes, self.steps, self._inks(colour), strict=True):
            sixteenths = np.rint(points * 16 / step).astype(np.int32)
            cv2.polylines(plane, [sixteenths], False, ink, max(thickness // step, 1), cv2.LINE_AA, shift=4)

    def text(self, text: str, x: int, y: int, scale: float, weight: int) -> None:
        """In black, which needs only the first plane."""
        cv2.putText(self.planes[0], text, (x, y), FONT, scale, self._inks(BLACK)[0], weight, cv2.LINE_AA)

    def blur(self, bounds: Bounds, cells: int) -> None:
        """Keep only the mean colours of a grid of `cells` by `cells`, so no filter can undo it."""
        for part in self._parts(bounds):
            height, width = part.shape[:2]
            grid = (min(cells, max(width // 4, 1)), min(cells, max(height // 4, 1)))
            means = cv2.resize(part, grid, interpolation=cv2.INTER_AREA)
            part[:] = cv2.resize(means, (width, height))

    def blend(self, bounds: Bounds, image: np.ndarray, opacity: np.ndarray) -> None:
        """Lay a BGR image over `bounds`, which are `clipped` already."""
        for part, layer in zip(self._parts(bounds), self._split(image), strict=True):
            size = part.shape[1::-1]
            weights = cv2.resize(opacity, size)
            part[:] = cv2.blendLinear(cv2.resize(layer, size), part, weights, 1 - weights)


class BgrCanvas(Canvas):
    steps = (1,)

    def __init__(self, frame: Frame) -> None:
        self.image = np.array(frame.pixels(), order="C")
        self.planes, self.width, self.height = [self.image], frame.width, frame.height

    def _inks(self, colour: Colour) -> Sequence[Sequence[float]]:
        return [colour]

    def _split(self, image: np.ndarray) -> Sequence[np.ndarray]:
        return [image]


def even_size(width: int, height: int) -> tuple[int, int]:
    """4:2:0 needs even sides."""
    return width + width % 2, height + height % 2


def colour_space_of(frame: Frame) -> ColourSpace:
    return frame.colour_space if isinstance(frame, YuvFrame) else ColourSpace()


class YuvCanvas(Canvas):
    """8-bit 4:2:0. Decoded video gets here without a conversion of its colours.

    It holds the whole frame, or else its `area` scaled to `size`.
    """

    steps = (1, 2, 2)

    def __init__(
        self,
        frame: Frame,
        colour_space: ColourSpace | None = None,
        area: Box | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        self.colour_space = colour_space or colour_space_of(frame)
        self.width, self.height = width, height = even_size(*(size or (frame.width, frame.height)))
        self.buffer = np.empty((height * 3 // 2, width), np.uint8)  # the three planes, one after another
        self.planes = [self.buffer[:height], *self.buffer[height:].reshape(2, height // 2, width // 2)]
        if isinstance(frame, YuvFrame) and frame.colour_space[:2] == self.colour_space[:2]:
            self._copy_planes(frame, area)
        else:
            self._convert(frame, area)

    def _copy_planes(self, frame: YuvFrame, area: Box | None) -> None:
        for stored, plane, step in zip(frame.planes, self.planes, self.steps, strict=True):
            size = plane.shape[1], plane.shape[0]
            if area:
                shown = frame.resampled(stored, _to_frame(area, size), size)
            else:
                width, height = -(-frame.width // step), -(-frame.height // step)
                shown = _padded(frame.display._replace(width=width, height=height).show(stored), size)
            plane[:] = shown if frame.bits == 8 else cv2.convertScaleAbs(shown, alpha=2.0 ** (8 - frame.bits))

    def _convert(self, frame: Frame, area: Box | None) -> None:
        size = self.width, self.height
        if area:
            flags, matrix = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, _to_frame(area, size)[:2]
            image = cv2.warpAffine(frame.pixels(), matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        else:
            image = _padded(frame.pixels(), size)
        if self.colour_space[:2] == ColourSpace()[:2]:
            cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420, self.buffer)
            return
        for plane, layer in zip(self.planes, self._split(image), strict=True):
            plane[:] = cv2.resize(layer, plane.shape[::-1], interpolation=cv2.INTER_AREA)

    def _inks(self, colour: Colour) -> Sequence[Sequence[float]]:
        return [(level,) for level in yuv_levels(*self.colour_space[:2], 8, colour)]

    def _split(self, image: np.ndarray) -> Sequence[np.ndarray]:
        return cv2.split(cv2.transform(image, colour_matrices(*self.colour_space[:2], 8)[1]))


def _to_frame(area: Box, size: tuple[int, int]) -> np.ndarray:
    return resizing(area.x, area.y, area.w / size[0], area.h / size[1])


def _padded(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    columns, rows = size[0] - image.shape[1], size[1] - image.shape[0]
    return cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE) if rows or columns else image
