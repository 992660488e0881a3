"""Running jobs side by side on one model, with the frames that are ready sharing one call."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from siamfda._util.messages import describe
from siamfda._util.secrets import hide_secrets
from siamfda.errors import SiamFDAError
from siamfda.jobs.job import Job
from siamfda.jobs.loop import Update, advance
from siamfda.jobs.options import TrackerOptions
from siamfda.jobs.playback import IDLE_SECONDS, Playback
from siamfda.jobs.step import Step
from siamfda.jobs.summary import Summary
from siamfda.model import Model

FILES_AT_ONCE = 8  # each holds a decoder and a few frames


@dataclass
class Outcome:
    job: Job
    summary: Summary = field(default_factory=Summary)
    error: str | None = None
    finished: bool = False


@contextmanager
def failing_alone(*outcomes: Outcome) -> Iterator[None]:
    """An error ends these jobs, and no others."""
    try:
        yield
    except (SiamFDAError, OSError) as error:
        for outcome in outcomes:
            outcome.error = outcome.error or hide_secrets(describe(error), [outcome.job.source])
            outcome.finished = False


class _ActiveJob:
    def __init__(self, outcome: Outcome, playback: Playback) -> None:
        self.outcome, self.playback = outcome, playback
        self._events = playback.events()

    def next_update(self, stop: threading.Event) -> Update | None:
        """Run the job until it needs the network, has no frame ready, or ends."""
        with failing_alone(self.outcome):
            for event in self._events:
                if not isinstance(event, Step):
                    return event
                if stop.is_set():
                    return None
            self.outcome.finished = True
        return None

    def close(self) -> Outcome:
        with failing_alone(self.outcome):
            self._events.close()
        return self.outcome


def run_jobs(
    jobs: deque[Job],
    model: Model,
    options: TrackerOptions,
    stop: threading.Event,
    on_frame: Callable[[Playback], object] = lambda _: None,
) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. Other threads may take from `jobs` too."""
    wake = threading.Event()
    active: list[_ActiveJob] = []
    try:
        while (jobs or active) and not stop.is_set():
            # A live source takes no place, since it may never give it up.
            has_room = sum(not one.playback.source.live for one in active) < FILES_AT_ONCE
            if has_room and (job := _take(jobs)):
                outcome = Outcome(job)
                with failing_alone(outcome):
                    active.append(_ActiveJob(outcome, Playback(job, model, options, wake, outcome.summary)))
                if outcome.error:
                    yield outcome
            wake.clear()
            updates = {one: update for one in active if (update := one.next_update(stop))}
            if updates:
                with failing_alone(*(one.outcome for one in updates)):
                    advance(list(updates.values()))
                for one in updates:
                    on_frame(one.playback)
            ended = [one for one in active if one.outcome.error or one.outcome.finished]
            for one in ended:
                active.remove(one)
                yield one.close()
            if active and not (updates or ended or (has_room and jobs)):
                wake.wait(IDLE_SECONDS)
    finally:
        unfinished = [one.close() for one in active]
    yield from unfinished


def _take(jobs: deque[Job]) -> Job | None:
    try:
        return jobs.popleft()
    except IndexError:
        return None
