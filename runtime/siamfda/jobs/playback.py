"""One job, from its source's first frame to its outputs' last.

A playback never waits, and never updates a tracker by itself. It is a generator of events, so that one
thread can run many and send their frames to the network together.
"""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from siamfda.errors import InputError
from siamfda.jobs.job import Job
from siamfda.jobs.loop import Pass, Update, without_waiting
from siamfda.jobs.options import TrackerOptions
from siamfda.jobs.outputs import Outputs, writes_video
from siamfda.jobs.recent_frames import RecentFrames
from siamfda.jobs.smoothing import REACH, smoothed
from siamfda.jobs.starting import Operator, Route
from siamfda.jobs.step import Event, Step
from siamfda.jobs.summary import Summary
from siamfda.model import Model
from siamfda.video.opening import open_source
from siamfda.video.reader import Reader
from siamfda.video.source import TimedFrame

if TYPE_CHECKING:
    from siamfda.jobs.fill import Fill

DECODERS_BESIDE_ENCODER = 3  # the encoder sets the pace, and more threads would only hold frames in memory
IDLE_SECONDS = 0.1  # the longest wait for a frame between two looks at whether to stop


class Playback:
    def __init__(
        self,
        job: Job,
        model: Model,
        options: TrackerOptions,
        wake: threading.Event,
        summary: Summary,
        operator: Operator | None = None,
    ) -> None:
        """`wake` is set whenever a frame becomes ready. `summary` is filled in as the job runs."""
        self.job, self._summary = job, summary
        self._wake, self._operator = wake, operator
        self._new_tracker = partial(options.tracker, model)
        threads = DECODERS_BESIDE_ENCODER if writes_video(job) else 0
        self.source = open_source(job.source, job.rate, job.timeout, threads)
        if job.fill and not self.source.seekable:
            raise InputError(f"--fill reads {job} backward, and so needs a file or a folder; save it first")
        self._route = Route(job, self.source, operator)
        self._frames = RecentFrames(self.source, 1 + REACH * job.smooth)
        self._outputs = Outputs(job, self.source)
        self._fill: Fill | None = None
        self._frames_read = 0
        self._began = time.perf_counter()
        self._source_error: InputError | None = None

    def progress(self) -> tuple[int, int | None]:
        """The frames done, and an estimate of all. With `fill`, each pass counts half."""
        done = (self._frames_read + self._fill.frames_done) // 2 if self._fill else self._frames_read
        return done, self._route.length()

    def events(self) -> Generator[Event, None, None]:
        """Run the job. Closing the generator closes the source and the outputs, which stay valid."""
        with ExitStack() as resources:
            resources.callback(self._finish_summary)
            resources.callback(self._frames.close)
            resources.callback(self._outputs.close)
            self._route.review(self._new_tracker)
            forward = Pass(self._new_tracker())
            events = resources.enter_context(closing(self._track(forward)))
            if self.job.fill:
                events = resources.enter_context(closing(self._filled(events, forward)))
            for event in smoothed(events) if self.job.smooth else events:
                if isinstance(event, Step):
                    if not self._route.is_reported(event.frame, event.time):
                        continue
                    self._outputs.write(event)
                    self._summary.add(event)
                yield event
        self._conclude(forward)

    def _track(self, forward: Pass) -> Generator[Event, None, None]:
        """The forward pass, over every frame that is read."""
        route = self._route
        with Reader(self.source, *route.reading(), self._wake) as reader:
            try:
                for timed in self._until_error(reader):
                    if timed is None:
                        yield None
                        continue
                    if starts := route.starts_known_at(timed):
                        forward.schedule(starts)
                    if not self._frames_read:
                        self._outputs.describe(timed.frame, route.starts)
                        self._began = time.perf_counter()
                    self._frames_read += 1
                    yield Update(forward, timed)
                    yield self._step(forward, timed)
            finally:
                if self.source.live:
                    self._summary.notes.append(f"{reader.dropped} frames dropped")

    def _until_error(self, reader: Reader) -> Iterator[TimedFrame | None]:
        """A source's error waits until the steps that filling and smoothing hold back have been written."""
        try:
            yield from without_waiting(reader)
        except InputError as error:
            self._source_error = error

    def _step(self, forward: Pass, timed: TimedFrame) -> Step:
        if self._operator:
            self._operator.watch(timed, forward.tracker)
        return Step(
            timed.number,
            timed.time,
            forward.tracker.results,
            self._frames.keep(timed),
            self.job.video.drawing,
            self._outputs.categories,
            keyframes=frozenset(start.name for start in forward.started if start.box),
        )

    def _filled(self, events: Iterator[Event], forward: Pass) -> Generator[Event, None, None]:
        from siamfda.jobs.fill import Fill

        self._fill = Fill(forward, self._new_tracker, self._route, self._frames, self._wake)
        return self._fill.events(events)

    def _finish_summary(self) -> None:
        self._summary.fps = self._frames_read / (time.perf_counter() - self._began)
        self._summary.truths = list(map(str, self._route.truths))
        self._summary.notes += self._outputs.notes()

    def _conclude(self, forward: Pass) -> None:
        """The source has ended by itself."""
        if self._source_error:
            raise self._source_error
        if self._summary.last_frame is None:
            raise InputError(f"{self.job} has no frame from --start to --end; check both")
        unused = next((start for start in forward.waiting if start.box), None)
        if unused:
            note = f"it ended before frame {unused.frame}, so {unused.name}'s box there was not used"
            if not self._summary.frames:
                raise InputError(f"nothing was tracked in {self.job}: {note}; check the frame numbers")
            self._summary.notes.append(note)
