"""Cheap guesses at where a lost target is, for the network to check."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame, Window
from siamfda.tracking.snapshot import Snapshot

PATTERN_SIZE = 9  # pixels across the target, once it is scaled down
PATTERN_SHARE = 0.85  # of the box; its rim is mostly background, which will have changed
TILE_SIZE = 256  # pixels across a tile, at the same scale
PROPOSALS_A_TILE = 2


def tile_centres(frame: Frame, spacing: float, near: complex) -> np.ndarray:
    """As x + yj, at most `spacing` apart over the whole frame, and nearest to `near` first."""
    columns, rows = math.ceil(frame.width / spacing), math.ceil(frame.height / spacing)
    x = (np.arange(columns) + 0.5) * frame.width / columns
    y = (np.arange(rows) + 0.5) * frame.height / rows
    centres = (x + 1j * y[:, None]).ravel()
    return centres[np.abs(centres - near).argsort(kind="stable")]


def _small_picture(frame: Frame, centre: complex, columns: int, rows: int, step: float) -> np.ndarray:
    """A pixel for every `step` of the frame's. It is sampled twice as finely, against aliasing."""
    size = max(columns, rows)
    side = round(size * step)
    left, top = round(centre.real - columns * step / 2), round(centre.imag - rows * step / 2)
    fine = Window(frame, left, top, side, (128, 128, 128)).crop(2 * size)[: 2 * rows, : 2 * columns]
    return cv2.resize(fine, (columns, rows), interpolation=cv2.INTER_AREA)


def squared_differences(picture: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """As `cv2.matchTemplate` gives them, but several times as fast for a pattern of a few pixels."""
    tall, wide = pattern.shape[:2]
    planes, pattern = [plane.astype(np.float32) for plane in cv2.split(picture)], pattern.astype(np.float32)
    squares = planes[0] ** 2 + planes[1] ** 2 + planes[2] ** 2
    total = cv2.boxFilter(squares, -1, (wide, tall), anchor=(0, 0), normalize=False) + (pattern**2).sum()
    for channel, plane in enumerate(planes):
        total -= cv2.filter2D(plane, -1, 2 * pattern[..., channel], anchor=(0, 0))
    return total[: picture.shape[0] - tall + 1, : picture.shape[1] - wide + 1].copy()


class Pattern:
    """The target's pixels in its snapshot, scaled down. Matching them costs far less than the network."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.box = box = snapshot.box
        self.step = max(math.sqrt(box.w * box.h) / PATTERN_SIZE, max(box.w, box.h) * 4 / TILE_SIZE, 1)
        columns, rows = (max(round(PATTERN_SHARE * length / self.step), 3) for length in box[2:])
        middle = complex(box.x + box.w / 2, box.y + box.h / 2)
        self.pixels = _small_picture(snapshot.picture(), middle, columns, rows, self.step)
        self.spacing = (TILE_SIZE - max(columns, rows)) * self.step  # tiles overlap by the pattern

    def best_places(self, frame: Frame, centre: complex, known: Sequence[Box]) -> list[Box]:
        """In the tile around `centre`, leaving out the places of `known` objects."""
        tall, wide = self.pixels.shape[:2]
        columns = min(math.ceil(frame.width / self.step) + wide, TILE_SIZE)
        rows = min(math.ceil(frame.height / self.step) + tall, TILE_SIZE)
        tile = _small_picture(frame, centre, columns, rows, self.step)
        differences = squared_differences(tile, self.pixels)
        first = centre - self.step * complex(columns - wide, rows - tall) / 2  # the first cell's place

        def leave_out(box: Box) -> None:
            cell = (complex(*box.centre) - first) / self.step
            area = (round(cell.real) - wide, round(cell.imag) - tall, 2 * wide + 1, 2 * tall + 1)
            cv2.rectangle(differences, area, (math.inf,), cv2.FILLED)

        for box in known:
            leave_out(box)
        places = []
        for _ in range(PROPOSALS_A_TILE):
            row, column = divmod(int(differences.argmin()), differences.shape[1])
            if math.isfinite(differences[row, column]):
                place = first + self.step * complex(column, row)
                places.append(Box.around(place.real, place.imag, self.box.w, self.box.h))
                leave_out(places[-1])
        return places
