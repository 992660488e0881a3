"""Tracking a whole set into a folder of results, and scoring such a folder."""

import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from siamfda.evaluation.protocols import Outcome, Protocol, Run
from siamfda.evaluation.results import read_result, write_result
from siamfda.evaluation.scores import Scores
from siamfda.evaluation.workers import Workers
from siamfda.jobs.options import TrackerOptions
from siamfda.model import Model


class _Tracked(NamedTuple):
    outcome: Outcome
    seconds: float
    damage: list[str]


def _track(protocol: Protocol, rules: TrackerOptions, run: Run, model: Model) -> _Tracked:
    began, damage = time.perf_counter(), list[str]()
    (outcome,) = protocol.track(model, [rules], run, damage)
    return _Tracked(outcome, time.perf_counter() - began, damage)


def frames_to_track(run: Run) -> int:
    """An estimate where a sequence has a first box alone."""
    return len(run.sequence) if run.sequence.labelled else 100


def track_set(
    workers: Workers,
    runs: list[Run],
    protocol: Protocol,
    rules: TrackerOptions,
    folder: Path,
    damage: list[str],
) -> None:
    for run, tracked in workers.run(partial(_track, protocol, rules), runs, frames_to_track):
        write_result(folder, run, protocol, tracked.outcome, tracked.seconds)
        damage += tracked.damage


def score_folder(folder: Path, runs: list[Run], protocol: Protocol) -> Scores:
    measured = {run: protocol.measure(read_result(folder, run, protocol), run.sequence) for run in runs}
    return Scores(protocol, measured)
