"""Tracking a labelled sequence from one of its true boxes. Evaluation and training both score this."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.jobs.loop import Pass, follow
from siamfda.labels.scoring import UNTRACKED, Trace
from siamfda.labels.sequences import Sequence
from siamfda.tracker import MultiTracker
from siamfda.video.source import DamageError, TimedFrame

STARTS = ("forward", "backward", "middle")
TARGET = "target"
NewTracker = Callable[[], MultiTracker]


def readable_frames(
    sequence: Sequence, damage: list[str], begin: int | None = None, backward: bool = False
) -> Iterator[TimedFrame]:
    """The frames that can be decoded. Damage is added to `damage`, and not raised."""
    try:
        with closing(sequence.timed_frames(begin, backward)) as frames:
            yield from frames
    except DamageError as error:
        damage.append(str(error))


def starting_box(sequence: Sequence, timed: TimedFrame) -> Box | None:
    """The frame's true box, if a tracker can start from it."""
    row = timed.number - sequence.first
    if row >= len(sequence):
        return None
    box = Box(*sequence.boxes[row].tolist())
    inside = box.x < timed.frame.width and box.y < timed.frame.height and min(box.xyxy[2:]) > 0
    return box if inside else None


def _legs(sequence: Sequence, start: str) -> list[tuple[int | None, bool]]:
    """Where each leg of a run begins, and whether it goes backward. Together they cover the sequence."""
    if start != "middle":
        return [(None, start == "backward")]
    rows = np.flatnonzero(sequence.present)
    middle = sequence.first + int(rows[len(rows) // 2])
    return [(middle, True), (middle, False)]


def track_sequence(
    trackers: list[NewTracker], sequence: Sequence, start: str, damage: list[str]
) -> list[Trace]:
    """A trace for each of `trackers`, which share a model. Each frame is decoded once for all of them."""
    traces = [Trace.of(np.full((len(sequence), 4), np.nan), UNTRACKED) for _ in trackers]
    length = len(sequence)
    for begin, backward in _legs(sequence, start):
        passes = [Pass(new_tracker(), backward=backward) for new_tracker in trackers]
        started = False
        for timed in follow(readable_frames(sequence, damage, begin, backward), *passes):
            if started:
                results = [one.tracker.results[TARGET] for one in passes]
            elif box := starting_box(sequence, timed):
                results = [one.tracker.add(TARGET, timed.frame, box) for one in passes]
            else:
                continue
            row = timed.number - sequence.first
            length = max(length, row + 1)
            while row >= len(traces[0].boxes):  # a sequence with a first box alone has no known length
                traces = [_doubled(trace) for trace in traces]
            for trace, result in zip(traces, results, strict=True):
                trace.boxes[row], trace.statuses[row] = result.box, result.status
                trace.scores[row] = result.score if started else np.nan
            started = True
    if (traces[0].statuses == UNTRACKED).all():
        raise InputError(
            damage[0]
            if damage
            else f"no box of {sequence.truth} is inside its frame; check that it is in pixels"
        )
    return [Trace(*(column[:length] for column in trace)) for trace in traces]


def _doubled(trace: Trace) -> Trace:
    blank = Trace.of(np.full_like(trace.boxes, np.nan), UNTRACKED)
    return Trace(*map(np.concatenate, zip(trace, blank, strict=True)))
