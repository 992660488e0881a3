"""The figures of one-pass evaluation: the benchmarks' own, and how far statuses and scores can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from siamfda.boxes import overlaps
from siamfda.labels.scoring import UNKNOWN, UNTRACKED, Curves, Trace, curves
from siamfda.labels.sequences import Sequence

OFF_TARGET, RIGHT = 0.1, 0.5  # a box is off its target below the first overlap, and right above the second
SCORE_BANDS = 10


class Tally(NamedTuple):
    """What one run adds to the figures. All but the curves are sums over its frames."""

    curves: Curves
    statuses: np.ndarray  # frames that are `tracking`, those off target; right boxes, those not `tracking`
    by_score: np.ndarray  # [SCORE_BANDS, 3]: frames, right boxes, boxes off target
    got10k: np.ndarray  # frames, overlap, overlaps above 0.5, overlaps above 0.75


def tally(trace: Trace, sequence: Sequence, got10k: bool) -> Tally:
    truth = trace.truth_to_score(sequence.boxes)
    judged = (sequence.present | sequence.absent) & ~np.isin(trace.statuses, (UNTRACKED, UNKNOWN))
    overlap = overlaps(trace.boxes, truth)[judged]
    statuses, scores = trace.statuses[judged], trace.scores[judged]
    tracking, right, off = statuses == "tracking", overlap > RIGHT, overlap < OFF_TARGET

    scored = np.isfinite(scores) & (statuses != "lost")
    bands = (scores[scored] * SCORE_BANDS).astype(int).clip(0, SCORE_BANDS - 1)
    by_score = [np.bincount(bands, weights[scored], SCORE_BANDS) for weights in (scored, right, off)]

    bounded = got10k_overlaps(trace.boxes, truth, sequence.frame_size) if got10k else np.zeros(0)
    return Tally(
        curves(trace.boxes, truth),
        np.array([tracking.sum(), (tracking & off).sum(), right.sum(), (right & ~tracking).sum()]),
        np.stack(by_score, 1),
        np.array([len(bounded), bounded.sum(), (bounded > 0.5).sum(), (bounded > 0.75).sum()]),
    )


def got10k_overlaps(boxes: np.ndarray, truth: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """After the first frame and where the target shows, with boxes bounded as its toolkit does."""

    def bounded(part: np.ndarray) -> np.ndarray:
        corner = part[:, :2].clip(0, size)
        return np.hstack([corner, part[:, 2:].clip(0, size - corner)])

    counted = ~np.isnan(truth).any(1)
    counted[0] = False
    return overlaps(bounded(boxes[counted]), bounded(truth[counted]))


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def figures(tallies: list[Tally], got10k: bool) -> dict[str, float]:
    """The curves weigh each run alike, and the other figures each frame."""
    tracking, wrong, right, unsure = np.sum([one.statuses for one in tallies], 0)
    trust = {"wrong": _share(wrong, tracking), "unsure": _share(unsure, right)}
    if not got10k:
        return Curves.mean(one.curves for one in tallies).figures() | trust
    frames, *sums = np.sum([one.got10k for one in tallies], 0)
    names = ("AO", "SR 0.5", "SR 0.75")
    return {name: _share(total, frames) for name, total in zip(names, sums, strict=True)} | trust


def calibration(tallies: list[Tally]) -> dict[str, dict[str, float]]:
    """For each band of scores, how often the box is right, and how often it is off the target."""
    return {
        f"{band / SCORE_BANDS:.1f} to {(band + 1) / SCORE_BANDS:.1f}": {
            "frames": int(frames),
            "right": _share(right, frames),
            "off target": _share(off, frames),
        }
        for band, (frames, right, off) in enumerate(np.sum([one.by_score for one in tallies], 0))
    }
