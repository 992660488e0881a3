"""A random search over the four tracker settings."""

from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

import numpy as np

from siamfda.evaluation import one_pass, reset
from siamfda.evaluation.report import Scores
from siamfda.labels.sequences import Sequence
from siamfda.model import Model
from siamfda.settings import Settings
from siamfda.tracker import MultiTracker

LOWEST, HIGHEST = Settings(0.1, 0.0, 0.1, 0.0), Settings(0.55, 0.25, 0.9, 0.45)


def search(
    model: Model, sequences: Iterable[Sequence], protocol: str, year: str, trials: int, rules: dict[str, Any]
) -> dict[Settings, Scores]:
    """The best comes first. The settings in use are one of the trials, so the best is never worse."""
    draws = np.random.default_rng(0).uniform(astuple(LOWEST), astuple(HIGHEST), (trials - 1, 4)).round(3)
    trackers = [MultiTracker(model, **rules)]
    trackers += [MultiTracker(model, **rules, settings=Settings(*draw)) for draw in draws.tolist()]
    scores = {tracker.settings: Scores(protocol, year) for tracker in trackers}
    for sequence in sequences:
        runs: Any = (
            [reset.track(t, sequence) for t in trackers]
            if protocol == "vot"
            else one_pass.track(trackers, sequence)
        )
        for tracker, entries in zip(trackers, runs, strict=True):
            scores[tracker.settings].add(sequence, list(entries))
    return dict(sorted(scores.items(), key=lambda trial: -np.nan_to_num(trial[1].headline())))
