"""Giving each decoded frame its number and its time, also after damage.

A frame's number is its place among the file's frames. The timeline hears of each packet on its way to the
decoder, and of each frame as it comes out, so it knows of frames that were lost in between. Where packets
themselves are missing, only a steady frame rate can tell how many.

A stamp is a time in ticks of the stream's clock.
"""

import enum
import heapq
import math
from dataclasses import dataclass
from typing import NamedTuple

REORDER_LIMIT = 16  # frames; no codec shows a frame further than this from where it decodes it
STEADY_WITHIN = 0.3  # of the usual interval between frames


class Loss(enum.Enum):
    """What may be amiss at a packet."""

    POSSIBLE = enum.auto()  # packets are missing here if the time jumps
    CERTAIN = enum.auto()
    NEW_CLOCK = enum.auto()  # two recordings were joined here, which only looks like damage
    UNCOUNTED = enum.auto()  # the packet has no stamp, or may give no frame


@dataclass(frozen=True)
class StreamTraits:
    tick: float  # seconds
    rate: float
    has_stamps: bool = True
    stamps_outlast_damage: bool = True
    one_packet_a_frame: bool = True
    reorder_depth: int = 0  # by how many places a frame may be shown before where it is stored
    shows_every_loss: bool = True  # whether missing packets are known without decoding
    lists_every_packet: bool = False  # so that none can be missing
    live: bool = False  # so that there is no true number to keep


class Progress(NamedTuple):
    """The timeline at one frame: all that is needed to go on from there."""

    number: int
    stamp: float
    origin: float  # the stamp of frame 0
    steady: bool = True  # whether the frames so far were evenly spaced
    countable: bool = True  # whether each packet so far stood for one frame
    reordered: bool = False  # whether the packets' stamps have been out of order


class Damage(NamedTuple):
    number: int  # of a frame at or just before it
    cause: str


class LostCountError(Exception):
    """Nothing tells how many frames were lost."""


class Timeline:
    def __init__(self, traits: StreamTraits, resume: Progress | None = None) -> None:
        self.traits, self.progress = traits, resume
        self.damage: Damage | None = None  # the first
        self.countable = resume.countable if resume else traits.one_packet_a_frame
        self.reordered = resume.reordered if resume else False
        self._waiting: list[int] = []  # a heap of the stamps of packets whose frames have not come
        self._passed_over: set[int] = set()  # those that the decoder was allowed to skip
        self._highest = -math.inf
        self._trusts_frames = False  # to have their own stamps, even if the packets' are in order
        self._first_key: int | None = None
        self._early_error: str | None = None
        self._corrupt_at: float | None = None
        self._doubtful_packets = 0  # how many of the coming ones may follow a gap
        self._doubtful_until = -math.inf
        self._awaits_key = False

    @property
    def time(self) -> float:
        return self.time_at(self.progress.stamp) if self.progress else 0.0

    def time_at(self, stamp: float) -> float:
        return (stamp - self.progress.origin) * self.traits.tick if self.progress else 0.0

    @property
    def in_doubt(self) -> bool:
        """Whether there is damage near the latest frame."""
        return self._doubtful_packets > 0 or bool(
            self.progress and self.progress.stamp < self._doubtful_until
        )

    @property
    def stamps_are_in_stored_order(self) -> bool:
        """AVI times its packets, not its frames, and so do files that were made from raw streams."""
        return self.traits.reorder_depth > 0 and not self.reordered and not self._trusts_frames

    @property
    def frames_waiting(self) -> int:
        return len(self._waiting)

    def expect(self, stamp: int | None, is_key: bool, loss: Loss | None, is_shown: bool = True) -> None:
        """A packet is on its way to the decoder."""
        if loss is Loss.UNCOUNTED:
            self.countable, self._trusts_frames = False, self._trusts_frames or stamp is None
        elif loss is Loss.NEW_CLOCK:
            self._corrupt_at = None
        elif loss and (self._first_key is not None or self.progress):
            self._doubt()
            if loss is Loss.CERTAIN and self._corrupt_at is None:
                self._corrupt_at = self._highest if stamp is None else stamp
        if stamp is None:
            return
        self.reordered |= stamp < self._highest
        self._highest = max(self._highest, stamp)
        if is_key and self._first_key is None:
            self._first_key = stamp
        if self._doubtful_packets:
            self._doubtful_packets, self._doubtful_until = self._doubtful_packets - 1, self._highest
        if is_shown and (self.progress is None or stamp > self.progress.stamp):
            heapq.heappush(self._waiting, stamp)

    def stop_counting_packets(self) -> None:
        """They may not stand for one frame each, so only the frames' own stamps tell anything."""
        self.countable, self._trusts_frames = False, True

    def pass_over(self, stamp: int) -> None:
        """This packet's frame is not wanted, so it is no damage if it never comes."""
        self._passed_over.add(stamp)

    def note_error(self, cause: str) -> None:
        """The decoder failed on a packet."""
        if self.progress is None:  # a recording may well begin between two key frames
            self._early_error = cause
            return
        self.note_damage(cause)
        self._awaits_key = self.stamps_are_in_stored_order and not self.traits.live
        if not (self.traits.shows_every_loss and self.countable):
            self._doubt()

    def note_damage(self, cause: str) -> None:
        self.damage = self.damage or Damage(self.progress.number if self.progress else 0, cause)

    def finish(self, ended: bool) -> None:
        """No more frames are wanted, or the stream has `ended`."""
        if self._corrupt_at is not None and (
            ended or (self.progress and self._corrupt_at <= self.progress.stamp)
        ):
            self.note_damage("a packet is corrupt")
        if ended and self.countable and self.progress and set(self._waiting) - self._passed_over:
            self.note_damage("its last frames cannot be decoded")

    def _doubt(self) -> None:
        if not self.traits.live:
            self._doubtful_packets = REORDER_LIMIT

    def place(self, stamp: int | None, is_key: bool) -> Progress | None:
        """A frame comes out of the decoder. Returns None if its place cannot be told."""
        if self._awaits_key and not is_key:
            return None
        self._awaits_key = False
        if self.stamps_are_in_stored_order and self._waiting:
            stamp = self._stamp_in_shown_order(stamp, is_key)
        if self._comes_late(stamp):
            return None
        missed = self._take_waiting(stamp)
        if self.progress is None:
            self.progress = self._place_first(stamp or 0, missed)
            return self.progress
        if self._corrupt_at is not None and self._corrupt_at < self.progress.stamp - self._reorder_ticks:
            self.note_damage("a packet is corrupt")  # too long ago for a new clock to excuse it
        if not (self.traits.stamps_outlast_damage or self.traits.live):
            self.finish(ended=False)
            if self.damage:
                raise LostCountError
        self.progress = self._place_next(self.progress, stamp if self.traits.has_stamps else None, missed)
        return self.progress

    def _stamp_in_shown_order(self, own_stamp: int | None, is_key: bool) -> int:
        """The next stamp in line, unless the frame's own shows that frames before it were lost."""
        if own_stamp is None or not (is_key or self.damage):
            return self._waiting[0]
        # A key frame is never shown before its stored place, and others by at most the codec's depth.
        places = sorted(stamp for stamp in self._waiting if stamp <= own_stamp)
        depth = 0 if is_key else self.traits.reorder_depth
        return places[-1 - depth] if len(places) > depth else self._waiting[0]

    def _comes_late(self, stamp: int | None) -> bool:
        """After damage a decoder gives frames out of order. A late one was counted as lost already."""
        counted = self.damage and self.countable and self.traits.has_stamps
        return bool(counted and self.progress and stamp is not None and stamp < self.progress.stamp)

    @property
    def _reorder_ticks(self) -> float:
        return REORDER_LIMIT / self.traits.rate / self.traits.tick

    def _take_waiting(self, stamp: int | None) -> list[int]:
        """Strike off a frame's stamp. Returns the earlier ones, whose frames never came."""
        missed = []
        while stamp is not None and self._waiting and self._waiting[0] <= stamp:
            if (earliest := heapq.heappop(self._waiting)) == stamp:
                break
            missed.append(earliest)
        return missed

    def _place_first(self, stamp: int, missed: list[int]) -> Progress:
        lost = [early for early in missed if self._first_key is not None and early >= self._first_key]
        if not (lost and self._early_error and self.countable and self.traits.has_stamps):
            return Progress(0, stamp, stamp, True, self.countable, self.reordered)
        self.note_damage(self._early_error)
        return Progress(len(lost), stamp, lost[0], True, self.countable, self.reordered)

    def _place_next(self, last: Progress, own_stamp: int | None, missed: list[int]) -> Progress:
        interval = usual_interval(last, self.traits)
        stamp = last.stamp + interval if own_stamp is None else max(own_stamp, last.stamp)
        step, suspect = 1, self.in_doubt
        if self.countable and own_stamp is not None:
            step += len(missed)
            if not self._passed_over.issuperset(missed):
                self.note_damage("frames cannot be decoded")
                suspect = suspect or not (self.traits.shows_every_loss or self.traits.live)
        by_time = (stamp - last.stamp) / interval
        if suspect and by_time > step + 0.5 and not (self.traits.lists_every_packet and self.countable):
            self.note_damage("frames are missing")
            if not last.steady or abs(by_time - round(by_time)) > STEADY_WITHIN:
                raise LostCountError
            step = round(by_time)
        steady = last.steady and (last.number == 0 or abs(by_time - step) < STEADY_WITHIN)
        return Progress(last.number + step, stamp, last.origin, steady, self.countable, self.reordered)


def usual_interval(progress: Progress, traits: StreamTraits) -> float:
    """Between two frames, in ticks."""
    measured = (progress.stamp - progress.origin) / progress.number if progress.number else 0
    return measured or 1 / traits.rate / traits.tick
