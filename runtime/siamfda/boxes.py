"""A box, and how far two overlap."""

from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """0-based pixels of the frame."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, x: float, y: float, w: float, h: float) -> "Box":
        return cls(x - (w - 1) / 2, y - (h - 1) / 2, w, h)

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + (self.w - 1) / 2, self.y + (self.h - 1) / 2

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        """The left, top, right and bottom edge."""
        return self.x, self.y, self.x + self.w, self.y + self.h

    def rounded(self) -> tuple[int, int, int, int]:
        """x, y, w and h with each edge at the nearest whole pixel, and at least one pixel between them."""
        left, top, right, bottom = map(round, self.xyxy)
        return left, top, max(right - left, 1), max(bottom - top, 1)

    def moved(self, shift: complex) -> "Box":
        """By x + yj."""
        return Box(self.x + shift.real, self.y + shift.imag, self.w, self.h)

    def holds(self, x: float, y: float) -> bool:
        return self.x <= x <= self.x + self.w and self.y <= y <= self.y + self.h

    def shared_area(self, other: "Box") -> float:
        # Conditions, since calls of `min` and `max` would take most of the time.
        (x, y, w, h), (other_x, other_y, other_w, other_h) = self, other
        right, bottom, other_right, other_bottom = x + w, y + h, other_x + other_w, other_y + other_h
        across = (right if right < other_right else other_right) - (x if x > other_x else other_x)
        down = (bottom if bottom < other_bottom else other_bottom) - (y if y > other_y else other_y)
        return across * down if across > 0 and down > 0 else 0.0

    def overlap(self, other: "Box") -> float:
        """Intersection over union. For one pair, this is far quicker than `overlaps`."""
        shared = self.shared_area(other)
        return shared / (self.w * self.h + other.w * other.h - shared) if shared else 0.0


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """IoU of [..., 4] boxes; 0 where either is NaN or both are empty."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = (high - low).clip(0).prod(-1)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(shared / (first[..., 2:].prod(-1) + second[..., 2:].prod(-1) - shared))
