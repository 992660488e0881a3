"""Running jobs side by side on one model, with the frames that are ready sharing one call."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from siamfda._util.messages import describe
from siamfda.errors import SiamFDAError
from siamfda.jobs.job import Job
from siamfda.jobs.playback import Operator, Outcome, Playback
from siamfda.model import Model
from siamfda.tracker import update_together

FILES_AT_ONCE = 8  # each holds a decoder and a few frames
IDLE_SECONDS = 0.1


@contextmanager
def _failing_alone(*outcomes: Outcome) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (SiamFDAError, OSError) as error:
        for outcome in outcomes:
            outcome.error = outcome.error or describe(error)


def run_jobs(
    jobs: deque[Job],
    model: Model,
    rules: dict[str, Any],
    stop: threading.Event,
    on_frame: Callable[[Playback], object] = lambda _: None,
    operator: Operator | None = None,
) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. Other threads may take from `jobs` too."""
    wake = threading.Event()
    active: list[Playback] = []

    def retire(playback: Playback) -> Outcome:
        active.remove(playback)
        with _failing_alone(playback.outcome):
            playback.close()
        playback.outcome.finished &= not playback.outcome.error
        return playback.outcome

    try:
        while (jobs or active) and not stop.is_set():
            # A live source takes no place, since it may never give it up.
            if jobs and sum(not playback.source.live for playback in active) < FILES_AT_ONCE:
                try:
                    outcome = Outcome(jobs.popleft())
                except IndexError:
                    continue
                with _failing_alone(outcome):
                    active.append(Playback(outcome, model, rules, wake, operator))
                if outcome.error:
                    yield outcome
            wake.clear()
            busy = _step(active, on_frame)
            for playback in [p for p in active if p.outcome.error or p.outcome.finished]:
                yield retire(playback)
            if active and not busy:
                wake.wait(0.001 if jobs else IDLE_SECONDS)
    finally:
        unfinished = [retire(playback) for playback in list(active)]
    yield from unfinished


def _step(active: list[Playback], on_frame: Callable[[Playback], object]) -> bool:
    ready = []
    for playback in active:
        with _failing_alone(playback.outcome):
            if shot := playback.reader.take():
                ready.append((playback, shot))
            elif playback.reader.finished():
                playback.conclude()
                playback.outcome.finished = True
    if ready:
        with _failing_alone(*(playback.outcome for playback, _ in ready)):
            update_together([(playback.tracker, shot.frame, shot.time) for playback, shot in ready])
    for playback, shot in ready:
        if not playback.outcome.error:
            with _failing_alone(playback.outcome):
                playback.advance(shot)
                on_frame(playback)
    return bool(ready)
