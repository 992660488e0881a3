"""A file that is tracked as far as the user has looked, and tracked again from wherever it is corrected."""

import bisect
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

from siamfda.errors import InputError
from siamfda.jobs.loop import Pass, advance
from siamfda.labels.starts import Start
from siamfda.tracker import MultiTracker
from siamfda.video.drawing import Results
from siamfda.video.source import DamageError, Frames, Position, Source, TimedFrame

KEPT_PIXELS = 32 * 1920 * 1080  # of recent frames, so that stepping to and fro decodes nothing
MOST_FRAMES_KEPT = 100
STATE_SPACING = 20  # frames between the tracker's saved states, at first
MOST_STATES, MOST_STATE_BYTES = 200, 2**28  # beyond either, their spacing doubles


def _until_damage(frames: Frames) -> Frames:
    with suppress(DamageError):  # the job that writes the results reports it
        yield from frames


class Review:
    """A place is an index into `numbers`, the frames tracked so far. These skip where frames were lost."""

    def __init__(
        self,
        source: Source,
        starts: list[Start],
        begin: Position,
        end: Position,
        new_tracker: Callable[[], MultiTracker],
    ) -> None:
        self._source, self._begin, self._end = source, begin, end
        self._new_tracker = new_tracker
        self.numbers: list[int] = []
        self.results: list[Results] = []
        self.furthest = -1  # the highest number ever tracked
        self.ended = False  # whether `furthest` is the last frame
        self._states: dict[int, bytes] = {}  # by place
        self._state_spacing = STATE_SPACING
        self._recent: OrderedDict[int, TimedFrame] = OrderedDict()
        self._frames_kept = 1
        self._viewing: Frames | None = None  # frames that were tracked before, and are shown again
        self._viewed = -1  # the number of the latest of them
        self._pass = Pass(new_tracker(), starts)
        self._tracking = _until_damage(source.frames(begin, end))

    def place_of(self, number: float) -> int:
        """That of the first tracked frame at or after a number, or else of the last."""
        return min(bisect.bisect_left(self.numbers, number), len(self.numbers) - 1)

    def track_next(self) -> bool:
        """Whether there was another frame."""
        timed = next(self._tracking, None)
        if timed is None:
            self.ended = True
            return False
        advance([(self._pass, timed)])
        self.numbers.append(timed.number)
        self.results.append(self._pass.tracker.results)
        self.furthest = max(self.furthest, timed.number)
        self._keep(timed)
        self._save_state(len(self.numbers) - 1)
        return True

    def _save_state(self, place: int) -> None:
        if place % self._state_spacing:
            return
        self._states[place] = self._pass.tracker.state()
        too_large = len(self._states) > 2 and sum(map(len, self._states.values())) > MOST_STATE_BYTES
        if too_large or len(self._states) > MOST_STATES:
            self._state_spacing *= 2
            self._states = {at: state for at, state in self._states.items() if at % self._state_spacing == 0}

    def restart(self, starts: list[Start], number: int) -> None:
        """The starts have changed at a frame. Tracking goes back to the last saved state before it."""
        self._states = {at: state for at, state in self._states.items() if self.numbers[at] < number}
        place = max(self._states, default=-1)
        del self.numbers[place + 1 :], self.results[place + 1 :]
        tracker, begin = self._new_tracker(), self._begin
        if self._states:
            tracker.restore(self._states[place])
            begin = Position(self.numbers[place] + 1)
            starts = [start for start in starts if (start.frame or 0) >= begin.value]
        self.close()
        self._pass = Pass(tracker, starts)
        self._tracking = _until_damage(self._source.frames(begin, self._end))

    def frame(self, place: int, backward: bool = False) -> TimedFrame:
        """Going `backward`, the frames just before it are kept as well, since they are wanted next."""
        number = self.numbers[place]
        if number in self._recent:
            return self._recent[number]
        if self._viewing is None or not 0 < number - self._viewed <= self._frames_kept:
            self._stop_viewing()
            first = self.numbers[max(place - self._frames_kept + 1, 0)] if backward else number
            self._viewing = self._source.frames(first, self._end)
        for timed in self._viewing:
            self._keep(timed)
            self._viewed = timed.number
            if timed.number >= number:
                return timed
        raise InputError(f"frame {number} of {self._source.name} is gone; do not change it while it is shown")

    def _keep(self, timed: TimedFrame) -> None:
        pixels = timed.frame.width * timed.frame.height
        self._frames_kept = min(max(KEPT_PIXELS // pixels, 1), MOST_FRAMES_KEPT)
        self._recent[timed.number] = timed
        self._recent.move_to_end(timed.number)
        while len(self._recent) > self._frames_kept:
            self._recent.popitem(last=False)

    def _stop_viewing(self) -> None:
        if self._viewing:
            self._viewing.close()
        self._viewing = None

    def close(self) -> None:
        self._stop_viewing()
        self._tracking.close()
