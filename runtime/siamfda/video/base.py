"""What every source of frames offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from siamfda.frames.base import Frame

DEFAULT_RATE = 30.0


class Shot(NamedTuple):
    number: int  # from 0; numbers are missing where frames were dropped
    time: float  # seconds from the first frame
    frame: Frame


class Source(ABC):
    """Every frame has the first one's size, as in a player."""

    name: str  # safe to print
    live = False
    count: int | None = None
    rate = DEFAULT_RATE

    @abstractmethod
    def shots(self, start: int = 0) -> Iterator[Shot]:
        """Frames before `start` may be left out. Damage is passed over, and raised at the end."""

    def stop(self) -> None:  # noqa: B027
        """Ask, from any thread, that `shots` wait no longer."""
