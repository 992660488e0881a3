"""Filling the frames between keyframes, by tracking forward from one and backward from the next.

The forward pass runs through the video once. Its steps are held back, on disk, until a frame at which no
target waits for a keyframe. One backward pass over the held frames then serves every target.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from siamfda.boxes import Box
from siamfda.jobs.held_results import HeldResults
from siamfda.jobs.joining import Track, join
from siamfda.jobs.loop import Pass, Update, without_waiting
from siamfda.jobs.recent_frames import RecentFrames
from siamfda.jobs.starting import Route
from siamfda.jobs.step import Event, Step
from siamfda.labels.starts import Start
from siamfda.results import Result
from siamfda.tracker import MultiTracker
from siamfda.video.reader import Reader
from siamfda.video.source import DamageError

SHORTEST_BACKWARD_PASS = 250  # frames; each pass seeks, which may cost decoding as many


@dataclass(frozen=True)
class Keyframe:
    frame: int
    time: float
    box: Box | None  # None where the target ends


@dataclass
class Gap:
    """A target's frames between two keyframes, or before its first."""

    name: str
    first: Keyframe | None
    last: Keyframe
    forward_arrival: Result | None  # what each pass found at the keyframe that it ran towards
    backward_arrival: Result | None = None


class Fill:
    def __init__(
        self,
        forward: Pass,
        new_tracker: Callable[[], MultiTracker],
        route: Route,
        frames: RecentFrames,
        wake: threading.Event,
    ) -> None:
        self._forward, self._new_tracker = forward, new_tracker
        self._route, self._frames, self._wake = route, frames, wake
        self._upcoming: dict[str, deque[Start]] = defaultdict(deque)
        self._latest: dict[str, Keyframe] = {}
        self._waiting: set[str] = set()  # the targets that a later keyframe will be tracked back to
        self._gaps: list[Gap] = []  # those that have closed among the held frames
        self._previous: Step | None = None
        self._first_reported: int | None = None
        self.frames_done = 0  # by the backward pass, or in no need of it

    def events(self, forward_events: Iterator[Event]) -> Generator[Event, None, None]:
        with closing(HeldResults()) as held:
            for event in forward_events:
                if not isinstance(event, Step):
                    yield event
                    continue
                self._note_keyframes(event)
                settled = self._waiting <= event.keyframes
                if settled and not held.frames:
                    self.frames_done += 1
                    yield event
                    continue
                held.add_step(event)
                if settled and (held.frames >= SHORTEST_BACKWARD_PASS or not self._waiting):
                    yield from self._release(held, event)
            if held.frames and self._previous:
                yield from self._release(held, self._previous)

    def _note_keyframes(self, step: Step) -> None:
        if self._previous is None:
            for start in (*self._forward.started, *self._forward.waiting):
                self._upcoming[start.name].append(start)
            self._waiting = {name for name, starts in self._upcoming.items() if starts[0].box}
        for name, box in {start.name: start.box for start in self._forward.started}.items():
            first, last = self._latest.get(name), Keyframe(step.frame, step.time, box)
            if box and name in self._waiting and self._reports_frames_after(first):
                self._gaps.append(Gap(name, first, last, self._forward.arrivals.get(name)))
            self._latest[name], upcoming = last, self._upcoming[name]
            while upcoming and (upcoming[0].frame or 0) <= step.frame:
                upcoming.popleft()
            self._waiting.discard(name)
            if box and upcoming and upcoming[0].box:
                self._waiting.add(name)
        if self._first_reported is None and self._route.is_reported(step.frame, step.time):
            self._first_reported = step.frame
        self._previous = step

    def _reports_frames_after(self, keyframe: Keyframe | None) -> bool:
        """Whether any of the frames that were read since `keyframe` is wanted."""
        if self._first_reported is None or self._previous is None:
            return False
        if keyframe is None or keyframe.frame < self._first_reported:
            return True
        return keyframe.frame < self._previous.frame and self._route.is_reported(
            keyframe.frame, keyframe.time
        )

    def _release(self, held: HeldResults, latest: Step) -> Iterator[Event]:
        done = self.frames_done + held.frames
        if self._gaps:
            yield from self._track_backward(held)
        for gap in self._gaps:
            _fill_gap(gap, held)
        self._gaps, self.frames_done = [], done
        for frame, time, results, keyframes, disputed in held.take_all():
            yield replace(
                latest,
                frame=frame,
                time=time,
                results=results,
                load_frame=partial(self._frames.load, frame),
                keyframes=keyframes,
                disputed=disputed,
            )

    def _track_backward(self, held: HeldResults) -> Iterator[Event]:
        before_all = (self._first_reported or 0) - 1
        gaps = {(gap.name, gap.first.frame if gap.first else before_all): gap for gap in self._gaps}
        starts = [Start(frame, name, None) for name, frame in gaps]
        starts += [Start(gap.last.frame, gap.name, gap.last.box) for gap in self._gaps]
        backward = Pass(self._new_tracker(), starts, backward=True)
        first = min(gap.first.frame if gap.first else before_all + 1 for gap in self._gaps)
        last = max(gap.last.frame for gap in self._gaps)
        # The forward pass reports any damage.
        with suppress(DamageError), Reader(self._route.source, first, last, self._wake, True) as reader:
            for timed in without_waiting(reader):
                if timed is None:
                    yield None
                    continue
                yield Update(backward, timed)
                self.frames_done += 1
                held.add_backward(timed.number, backward.tracker.results)
                for start in backward.started:
                    if start.box is None:
                        gaps[start.name, start.frame or 0].backward_arrival = backward.arrivals.get(
                            start.name
                        )


def _fill_gap(gap: Gap, held: HeldResults) -> None:
    first, last = gap.first, gap.last
    if first is None:
        held.use_backward(gap.name, before=last.frame)
        return
    assert first.box and last.box
    frames, times, forward, backward = held.both_passes(gap.name, first.frame, last.frame)
    # Damage can keep a pass from its far keyframe.
    forward_arrival = gap.forward_arrival or Result(first.box, 0.0, "lost")
    backward_arrival = gap.backward_arrival or Result(last.box, 0.0, "lost")
    joined, disputed = join(
        [first.time, *times, last.time],
        Track.between(Result(first.box, 1.0, "tracking"), forward, forward_arrival),
        Track.between(backward_arrival, backward, Result(last.box, 1.0, "tracking")),
    )
    held.replace_inner(gap.name, [first.frame, *frames, last.frame], joined, disputed)
