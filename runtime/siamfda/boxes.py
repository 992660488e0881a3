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

    def holds(self, x: float, y: float) -> bool:
        return self.x <= x <= self.x + self.w and self.y <= y <= self.y + self.h


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """IoU of [..., 4] boxes; 0 where either is NaN or both are empty."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = (high - low).clip(0).prod(-1)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(shared / (first[..., 2:].prod(-1) + second[..., 2:].prod(-1) - shared))
