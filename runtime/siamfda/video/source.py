"""What every source of frames offers."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from siamfda.errors import InputError
from siamfda.frames.base import Frame

DEFAULT_RATE = 30.0


class DamageError(InputError):
    """Some frames could not be read. Those that could were given first, with their right numbers."""


class StalledError(InputError):
    """A connection went silent."""


class TimedFrame(NamedTuple):
    number: int  # from 0; numbers are missing where frames were lost or dropped
    time: float  # seconds from the first frame
    frame: Frame


Frames = Generator[TimedFrame, None, None]


class Timeouts(NamedTuple):
    """Of a connection, in seconds."""

    packet: float
    silence: float  # of the socket


class SoundTrack(NamedTuple):
    """Where a source's sound can be read, apart from its frames."""

    location: Path | str
    origin: float  # the time of frame 0 on the sound's clock
    timeouts: Timeouts | None = None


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

    def distance_from(self, number: int, time: float) -> float:
        """In frames or in seconds, as the position is. It is negative if the frame is past the position."""
        return self.value - (round(time, 6) if self.in_seconds else number)


START, END = Position(0), Position(math.inf)


class Source(ABC):
    """Every frame has the first one's size, as in a player. A URL's facts are known from its first frame."""

    name: str  # safe to print
    path: Path | None = None
    live = False
    seekable = False  # whether it can be read from any frame, and by several readers at once
    count: int | None = None  # of frames, where the source states it
    duration: float | None = None  # in seconds, likewise
    rate = DEFAULT_RATE
    has_sound = False
    burst_seconds = 0.0  # how far a live source's frames may arrive ahead of their time

    def frames(self, start: Position | int = START, end: Position | int = END) -> Frames:
        """The frames from `start` to `end`, both included. Damage is raised after the last of them."""
        start, end = (Position(place) if isinstance(place, int) else place for place in (start, end))
        return self._read(start, end)

    @abstractmethod
    def _read(self, start: Position, end: Position) -> Frames: ...

    def backward(self, first: int, last: int) -> Frames:
        """The frames from `last` down to `first`, in memory that does not grow with their count."""
        if not self.seekable:
            raise InputError(f"{self.name} cannot be read backward; save it as a file first")
        return self._read_backward(first, last)

    def _read_backward(self, first: int, last: int) -> Frames:
        raise NotImplementedError

    def sound_track(self) -> SoundTrack | None:
        """None if the source cannot be read a second time. A frame must have been read."""
        return None

    def stop(self) -> None:  # noqa: B027
        """Ask, from any thread, that `frames` wait no longer."""
