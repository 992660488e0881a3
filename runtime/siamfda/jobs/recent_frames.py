"""The pictures of a run's steps. A kept step holds none, so that `list(run)` does not hold the video."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from siamfda.errors import InputError
from siamfda.video.source import DamageError, Frames, Source, TimedFrame

WORTH_A_SEEK = 100  # frames; a shorter way forward is simply decoded


class RecentFrames:
    """Holds a source's newest frames, and reads older ones again when they are asked for."""

    def __init__(self, source: Source, count: int) -> None:
        self._source = source
        self._newest: deque[TimedFrame] = deque(maxlen=count)
        self._rereading: Frames | None = None
        self._reread: TimedFrame | None = None

    def keep(self, timed: TimedFrame) -> Callable[[], TimedFrame]:
        """A function that gives this frame at any later time."""
        if not self._source.seekable:
            return lambda: timed
        self._newest.append(timed)
        return partial(self.load, timed.number)

    def load(self, number: int) -> TimedFrame:
        for timed in (*self._newest, self._reread):
            if timed and timed.number == number:
                return timed
        if not (self._rereading and self._reread and 0 < number - self._reread.number < WORTH_A_SEEK):
            self._stop_rereading()
            self._rereading = self._source.frames(number)
        self._reread = None
        with suppress(DamageError):
            self._reread = next((timed for timed in self._rereading if timed.number >= number), None)
        if self._reread is None or self._reread.number != number:
            raise InputError(f"frame {number} of {self._source.name} cannot be read again; has it changed?")
        return self._reread

    def _stop_rereading(self) -> None:
        if self._rereading:
            self._rereading.close()
        self._rereading = self._reread = None

    def close(self) -> None:
        """Let go of the file and its frames. A later `load` opens it again."""
        self._newest.clear()
        self._stop_rereading()
