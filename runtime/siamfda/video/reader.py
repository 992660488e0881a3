"""Decoding on a thread of its own, a few frames ahead of the tracker."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing

from siamfda.video.source import END, START, Position, Source, TimedFrame

FRAMES_AHEAD = 4
JOIN_SECONDS = 1.0  # a stalled connection is not waited for
CATCH_UP_SPEED = 1.25  # of real time: the slowest that a burst of live frames is handed over


class Reader:
    """Iterate over it, or poll it with `take` and `finished`, in which case any news sets `wake`.

    Of a live source it keeps the first frame and then only the newest. To read `backward`, give both
    positions as frame numbers.
    """

    def __init__(
        self,
        source: Source,
        start: Position | int = START,
        end: Position | int = END,
        wake: threading.Event | None = None,
        backward: bool = False,
    ) -> None:
        self.source, self.wake = source, wake or threading.Event()
        self.dropped = 0
        if backward:
            first, last = (place if isinstance(place, int) else int(place.value) for place in (start, end))
            self._frames = source.backward(first, last)
        else:
            self._frames = source.frames(start, end)
        self._ready: deque[TimedFrame] = deque()
        self._changed = threading.Condition()
        self._any_taken = self._closed = self._ended = False
        self._last_due: tuple[float, float] | None = None  # a live frame's deadline and its own time
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._read, name="siamfda decoder", daemon=True)
        self._thread.start()

    def _read(self) -> None:
        try:
            with closing(self._frames):
                for timed in self._frames:
                    with self._changed:
                        self._make_room(timed)
                        if self._closed:
                            break
                        self._ready.append(timed)
                        self._changed.notify_all()
                    self.wake.set()
        except Exception as error:  # raised again in the thread that takes the frames
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()
        self.wake.set()

    def _make_room(self, timed: TimedFrame) -> None:
        if not self.source.live:
            self._changed.wait_for(lambda: len(self._ready) < FRAMES_AHEAD or self._closed)
            return
        # The first frame is never dropped, since the starting boxes are for it.
        self._changed.wait_for(lambda: not self._holds_a_later_frame or self._closed, self._spare_time(timed))
        if self._holds_a_later_frame:
            self._ready.pop()
            self.dropped += 1

    @property
    def _holds_a_later_frame(self) -> bool:
        return len(self._ready) > (0 if self._any_taken else 1)

    def _spare_time(self, timed: TimedFrame) -> float:
        """How long a live frame may wait for the one before it to be taken.

        Frames that come in a burst are ahead of their time, so a tracker that keeps up with real time loses
        none of them. Frames that come at their own pace never wait.
        """
        now, most = time.monotonic(), self.source.burst_seconds
        due = now + most
        if self._last_due:
            last_deadline, last_time = self._last_due
            due = min(max(last_deadline + (timed.time - last_time) / CATCH_UP_SPEED, now), due)
        self._last_due = due, timed.time
        return due - now

    def take(self) -> TimedFrame | None:
        """The next frame, if one is ready."""
        with self._changed:
            if not self._ready:
                return None
            self._any_taken = True
            self._changed.notify_all()
            return self._ready.popleft()

    def finished(self) -> bool:
        """Whether every frame has been taken. Raises what ended the source, if that was an error."""
        finished = self._ended and not self._ready
        if finished and self._error:
            raise self._error
        return finished

    def __iter__(self) -> Iterator[TimedFrame]:
        while not self._closed and not self.finished():
            with self._changed:
                self._changed.wait_for(lambda: self._ready or self._ended or self._closed)
            if timed := self.take():
                yield timed

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._ready.clear()
            self._changed.notify_all()
        self.source.stop()
        self._thread.join(JOIN_SECONDS)

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
