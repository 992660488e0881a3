"""Where a job's starting boxes come from, and which frames it must read to reach them."""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Protocol

from siamfda.backends.base import MAX_TARGETS
from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.frames.base import Frame
from siamfda.jobs.job import Job
from siamfda.labels.starts import Start, read_starts, starts_from_truth, starts_needed_from
from siamfda.labels.truth import first_tracked_frame
from siamfda.tracker import MultiTracker, checked_box
from siamfda.video.source import END, START, DamageError, Position, Source, TimedFrame


class Operator(Protocol):
    """A person at a screen."""

    def first_boxes(self, timed: TimedFrame) -> list[Box]: ...

    def review(
        self,
        source: Source,
        starts: list[Start],
        begin: Position,
        end: Position,
        new_tracker: Callable[[], MultiTracker],
    ) -> tuple[list[Start], Position]:
        """Play a source that can seek. Returns the corrected starts, and how far the person watched."""

    def watch(self, timed: TimedFrame, tracker: MultiTracker) -> None:
        """See the results on a frame of a source that cannot seek, and maybe correct them."""


class Route:
    """A job's starts, the frames that it reads, and those of them that it reports.

    A target whose last box lies before the first reported frame is tracked from that box. With `fill`,
    reading also goes on to the keyframes after the last reported frame.
    """

    def __init__(self, job: Job, source: Source, operator: Operator | None) -> None:
        self.source, self._job, self._operator = source, job, operator
        self.starts = list(job.starts)
        if job.boxes_file and not self.starts:
            self.starts = read_starts(job.boxes_file, source.count)
        self.truths = [] if self.starts else job.truths()
        self._start, self._end = job.start, job.end
        if self.truths and job.start == START:
            self._start = Position(first_tracked_frame(self.truths[0]))
        self._first_read, self._last_read = self._lead_in(), self._end
        self._checked = False
        self._undated: list[Start] = []

    def _first_frame(self, position: Position) -> TimedFrame | None:
        with suppress(DamageError), closing(self.source.frames(position)) as frames:
            return next(frames, None)
        return None

    def _number_at(self, position: Position) -> float:
        """That of the first frame at or after `position`, or infinity if there is none."""
        if not position.in_seconds:
            return position.value
        timed = self._first_frame(position)
        return timed.number if timed else math.inf

    def _lead_in(self) -> Position:
        """Drop the starts that cannot matter, and return where reading begins."""
        if all(start.frame is None for start in self.starts):
            return self._start
        if self._start.in_seconds and not self.source.seekable:
            return START  # it cannot be asked beforehand which frame a time falls on
        number = self._number_at(self._start)
        if number == math.inf:
            return self._start
        needed = starts_needed_from(self.starts, int(number))
        # An ended target stays ended: `fill` must not track it backward from its next box.
        ended = {start.name: start for start in self.starts if (start.frame or 0) <= number}
        self.starts = [start for start in ended.values() if start.box is None] + needed
        return Position(min([number, *(one.frame for one in needed if one.frame is not None)]))

    def _lead_out(self) -> Position:
        """The last keyframe from which `fill` tracks back into the reported frames."""
        number = self._number_at(self._end)
        before: dict[str, Start] = {}
        after: dict[str, Start] = {}
        for start in sorted(self.starts, key=lambda start: start.frame or 0):
            if (start.frame or 0) <= number:
                before[start.name] = start
            else:
                after.setdefault(start.name, start)
        frames = [
            start.frame or 0
            for name, start in after.items()
            if start.box and (name not in before or (before[name].box and before[name].frame != number))
        ]
        return Position(max(frames)) if frames else self._end

    def reading(self) -> tuple[Position, Position]:
        """The first and the last frame to read."""
        self._last_read = self._lead_out() if self._job.fill and self._end != END else self._end
        return self._first_read, self._last_read

    def length(self) -> int | None:
        """About how many frames are read, if that is known."""
        first, last = (
            position.value * (self.source.rate if position.in_seconds else 1)
            for position in (self._first_read, self._last_read)
        )
        end = min(last + 1, self.source.count or math.inf)
        return None if end == math.inf else max(round(end - first), 1)

    def is_reported(self, number: int, time: float) -> bool:
        return self._start.distance_from(number, time) <= 0 <= self._end.distance_from(number, time)

    def review(self, new_tracker: Callable[[], MultiTracker]) -> None:
        """With `show`, let the person correct the starts before anything is written."""
        if not (self._operator and self._job.show and self.source.seekable):
            return
        if first := self._first_frame(self._start):
            self._find_starts(first)
            dated = [
                start._replace(frame=first.number) if start.frame is None else start for start in self.starts
            ]
            self.starts, end = self._operator.review(
                self.source, dated, self._first_read, self._end, new_tracker
            )
            self._end = Position(end) if isinstance(end, int) else end

    def starts_known_at(self, timed: TimedFrame) -> list[Start]:
        """The starts to schedule before this frame is tracked. Ask about every frame, in order."""
        known = []
        if not self._checked:
            self._find_starts(timed)
            self._checked = True
            known = [start for start in self.starts if start.frame is not None]
            self._undated = [start for start in self.starts if start.frame is None]
        if self._undated and self.is_reported(timed.number, timed.time):
            known += [start._replace(frame=timed.number) for start in self._undated]
            self._undated = []
        return known

    def _find_starts(self, first: TimedFrame) -> None:
        if not self.starts and self.truths:
            self.starts = starts_from_truth(self.truths, first.number)
        elif not self.starts and self._operator and not (self._job.starts or self._job.boxes_file):
            boxes = self._operator.first_boxes(first)
            self.starts = [Start(None, str(name), box) for name, box in enumerate(boxes, 1)]
        frames = [start.frame or 0 for start in self.starts if start.box]
        if not frames:
            raise InputError(f"no target has a box in {self._job} from frame {first.number} on; give a box")
        if not self._job.fill and not self._end.in_seconds and min(frames) > self._end.value:
            raise InputError(f"the first box is at frame {min(frames)}, after --end; check both")
        _check_boxes(self.starts, first.frame, self._job.fill)


def _check_boxes(starts: list[Start], frame: Frame, fill: bool) -> None:
    """Refuse now what the tracker would refuse later, when outputs have been written."""
    ordered = sorted(starts, key=lambda start: (start.frame or 0, start.box is not None))
    first_boxes = {start.name: start.box for start in reversed(ordered)}
    active = {name for name, box in first_boxes.items() if box and fill}
    for start in ordered:
        if start.box is None:
            active.discard(start.name)
            continue
        checked_box(start.box, frame)
        active.add(start.name)
        if len(active) > MAX_TARGETS:
            raise InputError(f"there are over {MAX_TARGETS} targets at once, which is the limit; split them")
