"""The reset protocol of VOT2018 and VOT2019: accuracy, robustness and expected average overlap."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from siamfda.jobs.labelled import TARGET, readable_frames, starting_box
from siamfda.jobs.loop import Pass, follow
from siamfda.labels.sequences import Sequence
from siamfda.tracker import MultiTracker

SKIPPED, STARTED, FAILED = 0, 1, 2  # the toolkits' marks for a frame without a box
RESTART_AFTER, BURN_IN = 5, 10  # frames
EAO_LENGTHS = {"vot2018": (100, 356), "vot2019": (46, 291)}
Polygon = list[complex]
Trajectory = list[np.ndarray]  # for each frame, a box or one mark


class Overlaps(NamedTuple):
    marks: np.ndarray  # -1 where there is a box
    overlaps: np.ndarray


def _cross(first: complex, second: complex) -> float:
    return (first.conjugate() * second).imag


def _edges(polygon: Polygon) -> Iterator[tuple[complex, complex]]:
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def _area(polygon: Polygon) -> float:
    return sum(_cross(*edge) for edge in _edges(polygon)) / 2


def _polygon(region: Iterable[float]) -> Polygon:
    """Its corners, in the order that gives a positive area."""
    values = list(map(float, region))
    if len(values) == 4:
        x, y, w, h = values
        values = [x, y, x + w, y, x + w, y + h, x, y + h]
    corners = list(map(complex, values[::2], values[1::2]))
    return corners if _area(corners) >= 0 else corners[::-1]


def _clip(polygon: Polygon, convex: Polygon) -> Polygon:
    """OpenCV has this too, but finds an overlap where edges only touch, and here that decides a failure."""
    for start, end in _edges(convex):
        kept = []
        for here, there in _edges(polygon):
            depth, next_depth = _cross(end - start, here - start), _cross(end - start, there - start)
            if depth >= 0:
                kept.append(here)
            if depth * next_depth < 0:
                kept.append(here + (there - here) * depth / (depth - next_depth))
        polygon = kept
    return polygon


def overlap(first: np.ndarray, second: np.ndarray, size: tuple[int, int]) -> float:
    """IoU of the parts inside the frame of two boxes or convex polygons; 0 if either is empty or NaN."""
    frame, whole = _polygon((0, 0, *size)), _polygon(second)
    inside, other = _clip(_polygon(first), frame), _clip(whole, frame)
    if not (_area(inside) > 0 and _area(other) > 0):
        return 0.0
    shared = max(_area(_clip(inside, whole)), 0)
    return shared / (_area(inside) + _area(other) - shared)


def track(tracker: MultiTracker, sequence: Sequence, damage: list[str]) -> Trajectory:
    trajectory, regions = [np.array([SKIPPED])] * len(sequence), sequence.regions
    present, restart_row = sequence.present, 0
    for timed in follow(readable_frames(sequence, damage), Pass(tracker)):
        row, size = timed.number - sequence.first, (timed.frame.width, timed.frame.height)
        if result := tracker.results.get(TARGET):
            trajectory[row] = np.array(result.box)
            if present[row] and not overlap(trajectory[row], regions[row], size):
                trajectory[row], restart_row = np.array([FAILED]), row + RESTART_AFTER
                tracker.remove(TARGET)
        elif row >= restart_row and (box := starting_box(sequence, timed)):
            tracker.add(TARGET, timed.frame, box)
            trajectory[row] = np.array([STARTED])
    return trajectory


def measure(trajectory: Trajectory, regions: list[np.ndarray], size: tuple[int, int]) -> Overlaps:
    marks = [-1 if len(entry) > 1 else int(entry[0]) for entry in trajectory]
    values = [
        overlap(*pair, size) if len(pair[0]) > 1 else 0 for pair in zip(trajectory, regions, strict=True)
    ]
    return Overlaps(np.array(marks), np.array(values, float))


def expected_overlaps(runs: list[Overlaps]) -> np.ndarray:
    """Entry n is the mean overlap over the n frames after a start. A failed stretch goes on with zeros."""
    longest = max(len(run.marks) for run in runs)
    total, count = np.zeros(longest), np.zeros(longest)
    for run in runs:
        failures = np.flatnonzero(run.marks == FAILED)
        for start in np.flatnonzero(run.marks == STARTED):
            end = next((failure for failure in failures if failure > start), None)
            stretch = run.overlaps[start:end]
            if end is not None:
                stretch = np.pad(stretch, (0, longest - len(stretch)))
            total[: len(stretch)] += stretch.cumsum() / np.arange(len(stretch)).clip(1)
            count[: len(stretch)] += 1
    return total[count > 0] / count[count > 0]


def figures(runs: list[Overlaps], year: str) -> dict[str, float]:
    counted: list[float] = []
    for run in runs:
        burning = np.convolve(run.marks == STARTED, np.ones(BURN_IN))[: len(run.marks)] > 0
        counted.extend(run.overlaps[(run.marks < 0) & ~burning])
    failures = sum(int((run.marks == FAILED).sum()) for run in runs)
    low, high = EAO_LENGTHS[year]
    typical = expected_overlaps(runs)[low - 1 : high]  # the challenge's own toolkit counts lengths from 1
    return {
        "accuracy": float(np.mean(counted)) if counted else np.nan,
        "failures": failures,
        "robustness": 100 * failures / sum(len(run.marks) for run in runs),
        "EAO": float(typical.mean()) if len(typical) else np.nan,
    }
