"""Decoding on a thread of its own, a few frames ahead of the tracker."""

import math
import re
import threading
from collections import deque
from typing import NamedTuple

from siamfda.errors import InputError
from siamfda.video.base import Shot, Source

AHEAD = 4
JOIN_SECONDS = 1.0  # a stalled connection is not waited for


class Position(NamedTuple):
    """A frame's number, or a time."""

    value: float
    in_seconds: bool = False

    @classmethod
    def parse(cls, text: str) -> "Position":
        if re.fullmatch(r"[0-9]+", text):
            return cls(int(text))
        if not re.fullmatch(r"([0-9]+:){1,2}[0-9]+(\.[0-9]+)?|[0-9]*\.?[0-9]+s", text):
            raise InputError(
                f"cannot read the position {text!r}; give a frame number, or a time such as 2.5s or 1:30"
            )
        parts = reversed(text.removesuffix("s").split(":"))
        return cls(sum(float(part) * 60**power for power, part in enumerate(parts)), True)

    def of(self, shot: Shot) -> float:
        return round(shot.time, 6) if self.in_seconds else shot.number


START, END = Position(0), Position(math.inf)


class Reader:
    """Of a live source it keeps the first frame and then only the newest. News sets `wake`."""

    def __init__(self, source: Source, start: Position, end: Position, wake: threading.Event) -> None:
        self.source, self.start, self.end, self.wake = source, start, end, wake
        self.dropped = 0
        self._shots: deque[Shot] = deque()
        self._changed = threading.Condition()
        self._taken = self._closed = self._ended = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._read, name="siamfda decoder", daemon=True)
        self._thread.start()

    def _read(self) -> None:
        try:
            for shot in self.source.shots(0 if self.start.in_seconds else int(self.start.value)):
                if self._closed or self.end.of(shot) > self.end.value:
                    break
                if self.start.of(shot) >= self.start.value:
                    self._put(shot)
        except Exception as error:  # raised again in the thread that takes the frames
            self._error = error
        self._ended = True
        self.wake.set()

    def _put(self, shot: Shot) -> None:
        with self._changed:
            if not self.source.live:
                self._changed.wait_for(lambda: len(self._shots) < AHEAD or self._closed)
            elif len(self._shots) > (not self._taken):
                self._shots.pop()
                self.dropped += 1
            self._shots.append(shot)
        self.wake.set()

    def take(self) -> Shot | None:
        """The next frame, if one is ready."""
        with self._changed:
            if not self._shots:
                return None
            self._taken = True
            self._changed.notify()
            return self._shots.popleft()

    def finished(self) -> bool:
        """Whether every frame has been taken. Raises what ended the source, if that was an error."""
        finished = self._ended and not self._shots
        if finished and self._error:
            raise self._error
        return finished

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._shots.clear()
            self._changed.notify()
        self.source.stop()
        self._thread.join(JOIN_SECONDS)
