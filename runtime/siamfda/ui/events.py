"""What a user can do in the window."""

from typing import NamedTuple

from siamfda.boxes import Box


class Key(NamedTuple):
    name: str  # as Tk has it, in lower case


class Click(NamedTuple):
    x: float  # in the frame's pixels
    y: float


class Drag(NamedTuple):
    box: Box


class Seek(NamedTuple):
    share: float  # of the seek bar's length


Event = Key | Click | Drag | Seek
