"""One-pass evaluation: OTB's, LaSOT's and TNL2K's curves, and GOT-10k's overlaps."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from siamfda.boxes import overlaps
from siamfda.labels.sequences import Sequence
from siamfda.tracker import MultiTracker, update_together

OVERLAPS, PIXELS, SHARES = np.linspace(0, 1, 21), np.arange(51), np.linspace(0, 0.5, 51)
REPORTED = 20  # the index of 20 pixels, and of a fifth of the target's size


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


def track(trackers: list[MultiTracker], sequence: Sequence) -> np.ndarray:
    """[trackers, frames, 4]. The trackers share a model, and each frame is decoded once for all."""
    rows: list[list] = []
    for frame in sequence.frames():
        if rows:
            rows.append([results[0].box for results in update_together([(t, frame, None) for t in trackers])])
        else:
            rows.append([tracker.add(0, frame, sequence.boxes[0]).box for tracker in trackers])
    return np.array(rows).transpose(1, 0, 2)


def curves(boxes: np.ndarray, truth: np.ndarray) -> Curves:
    """Frames where the target is absent do not count."""
    present = ~np.isnan(truth).any(1)
    boxes, truth = boxes[present], truth[present]
    offset = boxes[:, :2] + boxes[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2
    return Curves(
        (overlaps(boxes, truth)[:, None] > OVERLAPS).mean(0),
        (np.hypot(*offset.T)[:, None] <= PIXELS).mean(0),
        (np.hypot(*(offset / truth[:, 2:]).T)[:, None] <= SHARES).mean(0),
    )


def got10k_overlaps(boxes: np.ndarray, truth: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """After the first frame and where the target shows, with boxes bounded as its toolkit does."""

    def bounded(part: np.ndarray) -> np.ndarray:
        corner = part[:, :2].clip(0, size)
        return np.hstack([corner, part[:, 2:].clip(0, size - corner)])

    counted = ~np.isnan(truth).any(1)
    counted[0] = False
    return overlaps(bounded(boxes[counted]), bounded(truth[counted]))


def got10k_figures(values: np.ndarray) -> dict[str, float]:
    return {"AO": values.mean(), "SR 0.5": (values > 0.5).mean(), "SR 0.75": (values > 0.75).mean()}
