"""What every kind of label file is read into."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfda.boxes import Box
from siamfda.errors import InputError

MAX_FRAME = 10_000_000  # over 90 hours at 30 frames a second


class Entry(NamedTuple):
    """One statement of a label file: where a target is in a frame, or that it is not there."""

    line: int  # for messages; 0 where the format has no lines
    frame: int | None  # None where the file does not say
    name: str  # empty where the file does not say
    box: Box | None
    category: str = ""
    source: str = ""  # the video, in a table of jobs
    keyframe: bool = True  # false for a box that a labelling tool interpolated
    occluded: bool = False
    polygon: tuple[float, ...] = ()  # the corners that `box` was made from


class Labels(NamedTuple):
    path: Path
    entries: list[Entry]
    line_a_frame: bool = False  # the file has no frame numbers, and its lines were counted

    def place(self, entry: Entry) -> str:
        return f"{self.path}, line {entry.line}" if entry.line else str(self.path)


def region_box(values: Sequence[float]) -> Box | None:
    """From x, y, w, h, or from a polygon's corners, which give the upright box of their centre and area.

    None stands for an absent target: a region with no size, or one that is not finite.
    """
    if len(values) > 4:
        with np.errstate(all="ignore"):
            x, y = np.reshape(values, (-1, 2)).T
            area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
            size = np.array([np.ptp(x), np.ptp(y)], float)
            size *= np.sqrt(area / size.prod())
            values = [*((x.mean(), y.mean()) - size / 2).tolist(), *size.tolist()]
    box = Box(*values)
    return box if math.isfinite(sum(box)) and box.w > 0 and box.h > 0 else None


def is_fractions(box: Box) -> bool:
    """No tracker can follow one pixel in the frame's corner, so such numbers are shares of the frame."""
    return max(map(abs, box)) <= 1


def fractions_error(place: str) -> InputError:
    return InputError(
        f"{place}: the box is in fractions of the frame; multiply by the frame's width and height, "
        "and give pixels"
    )
