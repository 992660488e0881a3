"""Keeping to the box that the user drew.

The network has its own idea of where an object ends: with the hair, without the legs. In the first frame
both boxes are known, so the difference is measured there and taken out of every later match.
"""

from typing import NamedTuple

from siamfda.boxes import Box

MAX_RATIO = 2.0  # a match further off than this is of something else


class Anchor(NamedTuple):
    """Sizes are factors, and shifts are shares of the match's size."""

    width: float = 1.0
    height: float = 1.0
    right: float = 0.0
    down: float = 0.0

    @classmethod
    def between(cls, seen: Box, drawn: Box, trust: float) -> "Anchor":
        """`trust` is the share of the difference that is habit; the rest is that frame's noise."""
        (x, y), (seen_x, seen_y) = drawn.centre, seen.centre
        ratios = drawn.w / seen.w, drawn.h / seen.h
        if not (drawn.holds(seen_x, seen_y) and all(1 / MAX_RATIO < ratio < MAX_RATIO for ratio in ratios)):
            return cls()
        shifts = trust * (x - seen_x) / seen.w, trust * (y - seen_y) / seen.h
        return cls(ratios[0] ** trust, ratios[1] ** trust, *shifts)

    def correct(self, box: Box) -> Box:
        (x, y), w, h = box.centre, box.w, box.h
        return Box.around(x + self.right * w, y + self.down * h, self.width * w, self.height * h)
