"""Text on coloured plates that do not hide each other."""

import itertools
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from siamfda.frames.base import Bounds
from siamfda.frames.crop import Colour
from siamfda.video.canvas import FONT, Canvas

CELL = 2  # plates lie on whole cells of this many pixels, as the colour planes need
MOST_LINES_AWAY = 16  # from its box; a caption any further would not be read as the box's
WHITE = (255, 255, 255)

Corner = tuple[int, int]  # a plate's left and top


def drawing_unit(canvas: Canvas) -> float:
    """The scale of lines and text, which grow with the picture."""
    return max(min(canvas.width, canvas.height) / 480, 0.8)


class Captions:
    """The captions of one picture."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas, unit = canvas, drawing_unit(canvas)
        self._scale, self._weight, self._margin = 0.5 * unit, round(unit), round(3 * unit)
        self._ascent = self._text_size("0")[1] + self._margin
        self.height = _whole_cells(self._ascent + round(5 * unit))
        self._taken = np.zeros((canvas.height // CELL + 1, canvas.width // CELL + 1), bool)

    def _text_size(self, text: str) -> tuple[int, int]:
        width, height = cv2.getTextSize(text, FONT, self._scale, self._weight)[0]
        return width, height

    def _width(self, text: str) -> int:
        return _whole_cells(self._text_size(text)[0] + 2 * self._margin)

    def at(self, text: str, left: int, top: int, colour: Colour = WHITE) -> Bounds:
        """Write as near to a point as is free. Returns the plate's bounds, as `beside` does."""
        return self._write(text, colour, self._lines_around(left, top, top))

    def beside(self, text: str, box: Bounds, colour: Colour) -> Bounds:
        left, top, right, bottom = box
        above, flush_right = top - self.height, right - self._width(text)
        corners = [(left, above), (left, bottom), (flush_right, above), (flush_right, bottom)]
        return self._write(text, colour, itertools.chain(corners, self._lines_around(left, above, bottom)))

    def _lines_around(self, left: int, above: int, below: int) -> Iterator[Corner]:
        for line in range(MOST_LINES_AWAY):
            yield left, above - line * self.height
            yield left, below + line * self.height

    def _write(self, text: str, colour: Colour, corners: Iterable[Corner]) -> Bounds:
        width = self._width(text)
        plates = (self._on_canvas(corner, width) for corner in corners)
        first = next(plates)
        plate = next((one for one in itertools.chain([first], plates) if not self._cells(one).any()), first)
        self._cells(plate)[:] = True
        self._canvas.fill(plate, colour)
        self._canvas.text(text, plate[0] + self._margin, plate[1] + self._ascent, self._scale, self._weight)
        return plate

    def _on_canvas(self, corner: Corner, width: int) -> Bounds:
        left = max(min(corner[0], self._canvas.width - width), 0) // CELL * CELL
        top = max(min(corner[1], self._canvas.height - self.height), 0) // CELL * CELL
        return left, top, left + width, top + self.height

    def _cells(self, plate: Bounds) -> np.ndarray:
        left, top, right, bottom = plate
        return self._taken[top // CELL : bottom // CELL, left // CELL : right // CELL]


def _whole_cells(pixels: int) -> int:
    return -(-pixels // CELL) * CELL
