"""A tracker's scores on a set, and how sure a difference between two trackers is."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from siamfda.evaluation.protocols import Figures, Measured, Protocol, Run

MAX_GROUPS = 100  # of the jackknife, whose time grows with their number


class Scores(NamedTuple):
    protocol: Protocol
    measured: dict[Run, Measured]

    def parts(self, runs: Iterable[Run] | None = None) -> list[Any]:
        """In order of name, so that no sum depends on the order in which the runs ended."""
        chosen = self.measured if runs is None else runs
        return [self.measured[run] for run in sorted(chosen, key=lambda run: (run.sequence.name, run.start))]

    def figures(self, runs: Iterable[Run] | None = None) -> Figures:
        return self.protocol.figures(self.parts(runs))

    def headline(self, runs: Iterable[Run] | None = None) -> float:
        """For ranking, so NaN comes last."""
        value = self.figures(runs)[self.protocol.headline]
        return -math.inf if math.isnan(value) else value


class Difference(NamedTuple):
    value: float
    error: float  # its standard error; NaN for a single video

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "-"
        return f"{self.value:+.3f} +/- " + ("?" if math.isnan(self.error) else f"{self.error:.3f}")


def video_groups(runs: Iterable[Run], most: int) -> list[set[Run]]:
    """The runs in at most `most` groups. Runs on one video are not independent, and stay together."""
    runs = list(runs)
    places = {video: place for place, video in enumerate(sorted({run.sequence.location for run in runs}))}
    groups: list[set[Run]] = [set() for _ in range(min(most, len(places)))]
    for run in runs:
        groups[places[run.sequence.location] % most].add(run)
    return groups


def differences(scores: Scores, base: Scores, runs: Sequence[Run] | None = None) -> dict[str, Difference]:
    """Each figure of `scores` less that of `base`.

    The standard error is the jackknife's: the difference is taken again with each video left out in turn.
    Unlike a formula for means, that also suits the figures that are ratios of sums.
    """

    def difference(some: set[Run]) -> np.ndarray:
        return np.subtract([*scores.figures(some).values()], [*base.figures(some).values()])

    everything = set(base.measured if runs is None else runs)
    values, groups = difference(everything), video_groups(everything, MAX_GROUPS)
    errors = np.full(len(values), np.nan)
    if len(groups) > 1:
        errors = np.sqrt((len(groups) - 1) * np.var([difference(everything - group) for group in groups], 0))
    return dict(zip(base.figures(everything), map(Difference, values.tolist(), errors.tolist()), strict=True))
