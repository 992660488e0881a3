"""A tracker's results on a sequence, and the benchmarks' curves that score them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from siamfda.boxes import overlaps

OVERLAPS, PIXELS, SHARES = np.linspace(0, 1, 21), np.arange(51), np.linspace(0, 0.5, 51)
REPORTED = 20  # the index of 20 pixels, and of a fifth of the target's size
UNTRACKED = "untracked"  # the status of a frame that could not be decoded, or that lies before the start
UNKNOWN = "unknown"  # the status of another tracker's result


class Trace(NamedTuple):
    """A row for each frame of a sequence."""

    boxes: np.ndarray  # [frames, 4]
    scores: np.ndarray  # NaN where there is none, as on a starting frame
    statuses: np.ndarray  # a `Status`, UNTRACKED or UNKNOWN

    @classmethod
    def of(cls, boxes: np.ndarray, status: str = UNKNOWN) -> "Trace":
        return cls(boxes, np.full(len(boxes), np.nan), np.full(len(boxes), status, "U9"))

    def truth_to_score(self, truth: np.ndarray) -> np.ndarray:
        """`truth`, with NaN for the frames that the tracker was never shown."""
        return np.where((self.statuses == UNTRACKED)[:, None], np.nan, truth)


class Curves(NamedTuple):
    success: np.ndarray
    precision: np.ndarray
    normalised: np.ndarray

    @classmethod
    def mean(cls, curves: Iterable["Curves"]) -> "Curves":
        return cls(*(np.mean(parts, 0) for parts in zip(*curves, strict=True)))

    def figures(self) -> dict[str, float]:
        return {
            "AUC": self.success.mean(),
            "precision": self.precision[REPORTED],
            "norm. precision": self.normalised[REPORTED],
        }


def curves(boxes: np.ndarray, truth: np.ndarray) -> Curves:
    """Frames with no true box do not count."""
    present = ~np.isnan(truth).any(1)
    boxes, truth = boxes[present], truth[present]
    offset = boxes[:, :2] + boxes[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2
    return Curves(
        (overlaps(boxes, truth)[:, None] > OVERLAPS).mean(0),
        (np.hypot(*offset.T)[:, None] <= PIXELS).mean(0),
        (np.hypot(*(offset / truth[:, 2:]).T)[:, None] <= SHARES).mean(0),
    )
