"""How each benchmark runs a tracker on a sequence, and scores the result."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from siamfda.evaluation import one_pass, reset
from siamfda.jobs.labelled import NewTracker, track_sequence
from siamfda.jobs.options import TrackerOptions
from siamfda.labels.scoring import Trace
from siamfda.labels.sequences import Sequence
from siamfda.model import Model

PROTOCOLS = ("one-pass", "got10k", "vot")
Figures = dict[str, float]
Outcome = Trace | reset.Trajectory
Measured = one_pass.Tally | reset.Overlaps


class Run(NamedTuple):
    sequence: Sequence
    start: str  # one of `labelled.STARTS`


@dataclass(frozen=True)
class Protocol:
    name: str
    year: str = "vot2018"  # picks the lengths over which VOT's EAO averages

    @property
    def resets(self) -> bool:
        return self.name == "vot"

    @property
    def headline(self) -> str:
        """The figure by which trackers are ranked."""
        return {"one-pass": "AUC", "got10k": "AO", "vot": "EAO"}[self.name]

    def track(
        self, model: Model, rules: Iterable[TrackerOptions], run: Run, damage: list[str]
    ) -> list[Outcome]:
        """Every run has new trackers, so no result depends on what was tracked before."""
        trackers: list[NewTracker] = [partial(options.tracker, model) for options in rules]
        if self.resets:
            return [reset.track(new_tracker(), run.sequence, damage) for new_tracker in trackers]
        return [*track_sequence(trackers, run.sequence, run.start, damage)]

    def measure(self, outcome: Outcome, sequence: Sequence) -> Measured:
        if isinstance(outcome, Trace):
            return one_pass.tally(outcome, sequence, self.name == "got10k")
        return reset.measure(outcome, sequence.regions, sequence.frame_size)

    def figures(self, measured: list[Any]) -> Figures:
        if self.resets:
            return reset.figures(measured, self.year)
        return one_pass.figures(measured, self.name == "got10k")
