"""A random search over the tracker's settings and rules."""

from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from siamfda.errors import InputError
from siamfda.evaluation.protocols import Measured, Protocol, Run
from siamfda.evaluation.scores import Difference, Scores, differences, video_groups
from siamfda.evaluation.workers import Workers
from siamfda.jobs.options import TrackerOptions
from siamfda.model import Model
from siamfda.settings import Rules, Settings

SETTING_RANGES = {"window": (0.1, 0.55), "penalty": (0.0, 0.25), "rate": (0.1, 0.9), "threshold": (0.0, 0.45)}
RULE_RANGES = {rule.name: rule.metadata["range"] for rule in fields(Rules)}
RANGES = SETTING_RANGES | RULE_RANGES
CHANGES_A_TRIAL = 4  # among more, one bad value would nearly always hide the good ones
TRIALS_A_TASK = 8  # they share the decoding; more would only hold more trackers in memory
FOLDS = 5


class Trial(NamedTuple):
    number: int  # 0 has the values that are in use
    options: TrackerOptions
    scores: Scores

    def values(self) -> dict[str, float]:
        """Every setting and rule."""
        return (self.options.settings or Settings()).given() | asdict(self.options.rules or Rules())

    def saved(self) -> dict[str, Any]:
        """What `read_settings` and `read_rules` read back."""
        rules = {} if self.options.preset else {"rules": (self.options.rules or Rules()).changed()}
        return (self.options.settings or Settings()).given() | rules


class _Task(NamedTuple):
    run: Run
    first_trial: int
    options: list[TrackerOptions]


def tuned_names(text: str, preset: str | None) -> list[str]:
    """From a list of "settings", "rules" and the names of single values."""
    groups = {"settings": SETTING_RANGES, "rules": RULE_RANGES}
    names = [name for word in text.replace(",", " ").split() for name in groups.get(word, [word])]
    if not names or not set(names) <= set(RANGES):
        raise InputError(f"cannot tune {text!r}; choose from {', '.join([*groups, *RANGES])}")
    if preset and not RULE_RANGES.keys().isdisjoint(names):
        raise InputError("a preset runs the published tracker, which has no rules to tune; drop --preset")
    return [name for name in RANGES if name in names]


def _draw(random: np.random.Generator, low: float, high: float) -> float:
    return (
        int(random.integers(low, int(high) + 1))
        if isinstance(low, int)
        else round(random.uniform(low, high), 3)
    )


def draw_trials(model: Model, options: TrackerOptions, names: list[str], count: int) -> list[TrackerOptions]:
    """The first has the values that are in use, so the best is never worse."""
    tracker = options.tracker(model)
    in_use = replace(options, settings=tracker.settings, threshold=None)
    random, trials = (
        np.random.default_rng(0),
        [in_use if options.preset else replace(in_use, rules=tracker.rules)],
    )
    for _ in range(count - 1):
        values = {
            name: _draw(random, *RANGES[name])
            for name in random.permutation(names)[:CHANGES_A_TRIAL].tolist()
        }
        settings = Settings(**{name: values.pop(name) for name in SETTING_RANGES if name in values})
        rules = replace(tracker.rules, **values) if values else trials[0].rules  # type: ignore[arg-type]
        trials.append(replace(in_use, settings=settings.over(tracker.settings), rules=rules))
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
