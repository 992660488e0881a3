"""The tracking loop. Every command, and `siamfda.track`, runs this one."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from siamfda.labels.starts import Start
from siamfda.results import Result
from siamfda.tracker import MultiTracker, update_together
from siamfda.video.reader import Reader
from siamfda.video.source import TimedFrame


class Pass:
    """A tracker on its way through a video, with the starting boxes that it has yet to reach.

    A start with no frame is for the first frame, and one with no box ends its target. A start whose own
    frame was dropped takes effect on the next.
    """

    def __init__(self, tracker: MultiTracker, starts: Iterable[Start] = (), backward: bool = False) -> None:
        self.tracker = tracker
        self._direction = -1 if backward else 1
        self.waiting: deque[Start] = deque()
        self.started: list[Start] = []  # those that took effect on the latest frame
        self.arrivals: dict[
            str, Result
        ] = {}  # where the tracker had the targets that they restarted or ended
        self.schedule(starts)

    def schedule(self, starts: Iterable[Start]) -> None:
        self.waiting = deque(sorted([*self.waiting, *starts], key=self._turn))

    def _turn(self, start: Start) -> float:
        return float("-inf") if start.frame is None else self._direction * start.frame

    def start_targets(self, timed: TimedFrame) -> None:
        """Apply the starts that are due on a frame that the tracker has been updated with."""
        self.started, self.arrivals = [], {}
        while self.waiting and self._turn(self.waiting[0]) <= self._direction * timed.number:
            self.started.append(self.waiting.popleft())
        if not self.started:
            return
        # Only a target's last start counts. Ends come first, so that they make room for new targets.
        latest = {start.name: start.box for start in self.started}
        self.arrivals = {name: result for name, result in self.tracker.results.items() if name in latest}
        for name in self.arrivals:
            if latest[name] is None:
                self.tracker.remove(name)
        for name, box in latest.items():
            if box is not None:
                self.tracker.add(name, timed.frame, box)

    def clock(self, timed: TimedFrame) -> float:
        """The frame's time as the tracker sees it, which runs forward in a backward pass too."""
        return self._direction * timed.time


class Update(NamedTuple):
    """A pass, and the frame that it goes to next."""

    tracking: Pass
    timed: TimedFrame


def advance(work: Sequence[tuple[Pass, TimedFrame]]) -> None:
    """Move each pass on to its frame. Their trackers share a model, and one call of the network."""
    update_together([(one.tracker, timed.frame, one.clock(timed)) for one, timed in work])
    for one, timed in work:
        one.start_targets(timed)


def follow(frames: Iterable[TimedFrame], *passes: Pass) -> Iterator[TimedFrame]:
    """Yield each frame when every pass has its results for it, in `tracker.results`."""
    for timed in frames:
        advance([(one, timed) for one in passes])
        yield timed


def without_waiting(reader: Reader) -> Iterator[TimedFrame | None]:
    """The reader's frames, with None whenever the next is not ready."""
    while (timed := reader.take()) or not reader.finished():
        yield timed
