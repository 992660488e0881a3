"""A random search over the tracker's settings."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from siamfda.evaluation.protocols import Measured, Protocol, Run
from siamfda.evaluation.scores import Difference, Scores, differences, video_groups
from siamfda.evaluation.workers import Workers
from siamfda.jobs.options import TrackerOptions
from siamfda.model import Model
from siamfda.settings import Settings

SETTING_RANGES = {"window": (0.1, 0.55), "penalty": (0.0, 0.25), "rate": (0.1, 0.9), "threshold": (0.0, 0.45)}
TRIALS_A_TASK = 8  # they share the decoding; more would only hold more trackers in memory
FOLDS = 5


class Trial(NamedTuple):
    number: int  # 0 has the values that are in use
    options: TrackerOptions
    scores: Scores

    def values(self) -> dict[str, float]:
        return (self.options.settings or Settings()).given()


class _Task(NamedTuple):
    run: Run
    first_trial: int
    options: list[TrackerOptions]


def draw_trials(model: Model, options: TrackerOptions, count: int) -> list[TrackerOptions]:
    """The first has the values that are in use, so the best is never worse."""
    in_use = replace(options, settings=options.tracker(model).settings, threshold=None)
    random, trials = np.random.default_rng(0), [in_use]
    for _ in range(count - 1):
        values = {name: round(random.uniform(*span), 3) for name, span in SETTING_RANGES.items()}
        trials.append(replace(in_use, settings=Settings(**values)))
    return trials


def _measure(protocol: Protocol, task: _Task, model: Model) -> tuple[list[Measured], list[str]]:
    damage: list[str] = []
    outcomes = protocol.track(model, task.options, task.run, damage)
    return [protocol.measure(outcome, task.run.sequence) for outcome in outcomes], damage


def search(
    workers: Workers, runs: list[Run], protocol: Protocol, options: list[TrackerOptions], damage: list[str]
) -> list[Trial]:
    """A trial for each of `options`, in their order."""
    trials = [Trial(number, one, Scores(protocol, {})) for number, one in enumerate(options)]
    tasks = [
        _Task(run, first, options[first : first + TRIALS_A_TASK])
        for run in runs
        for first in range(0, len(options), TRIALS_A_TASK)
    ]
    answers = workers.run(partial(_measure, protocol), tasks, lambda t: len(t.run.sequence) * len(t.options))
    for task, (measured, messages) in answers:
        for number, part in enumerate(measured, task.first_trial):
            trials[number].scores.measured[task.run] = part
        damage += messages
    return trials


def ranked(trials: list[Trial], runs: set[Run] | None = None) -> list[Trial]:
    """The best on `runs` comes first, and of equals the earlier."""
    return sorted(trials, key=lambda trial: -trial.scores.headline(runs))


def gain_on_other_videos(trials: list[Trial]) -> Difference | None:
    """What the search gains over the values in use, on videos that had no say in the choice.

    The best trial's own figure flatters it, because it was picked for its luck too. So each group of videos
    is scored with the trial that is best on the other groups. A single video allows no such estimate.
    """
    in_use = trials[0].scores
    groups = video_groups(in_use.measured, FOLDS)
    if len(groups) < 2:
        return None
    held_out = Scores(in_use.protocol, {})
    for group in groups:
        best = ranked(trials, set(in_use.measured) - group)[0]
        held_out.measured.update({run: best.scores.measured[run] for run in group})
    return differences(held_out, in_use)[in_use.protocol.headline]
