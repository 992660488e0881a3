"""The key frames of a file whose numbers are known, so that decoding can start at any of them."""

import bisect
import threading
from array import array
from typing import NamedTuple

import numpy as np

from siamfda.video.container import Container, KeyPacket
from siamfda.video.source import Position
from siamfda.video.timeline import REORDER_LIMIT, STEADY_WITHIN, Progress, StreamTraits, usual_interval

LEAST_SPACING = 10  # frames between entries, for files in which every frame is a key frame


class Entry(NamedTuple):
    progress: Progress
    key: KeyPacket | None  # None for the file's first frame


class Index:
    """It learns from each pass that decodes the file, and by reading packets without decoding them."""

    def __init__(self, traits: StreamTraits) -> None:
        self.traits = traits
        self.entries: list[Entry] = []
        self._trusted = True
        self._lock = threading.Lock()

    def add(self, entry: Entry) -> None:
        with self._lock:
            if not self.entries or (
                self._trusted
                and entry.key
                and entry.progress.number >= self.entries[-1].progress.number + LEAST_SPACING
            ):
                self.entries.append(entry)

    def distrust(self) -> None:
        """Seeking has failed, so from now on every pass decodes from the start."""
        with self._lock:
            self._trusted = False
            del self.entries[1:]

    def distance(self, entry: Entry, position: Position) -> float:
        """From an entry on to a position, in frames. For a time, it is an estimate."""
        number, stamp, origin = entry.progress[:3]
        distance = position.distance_from(int(number), (stamp - origin) * self.traits.tick)
        return distance * self.traits.rate if position.in_seconds else distance

    def latest_at(self, position: Position) -> Entry | None:
        with self._lock:
            place = bisect.bisect_right(self.entries, 0.0, key=lambda entry: -self.distance(entry, position))
            return self.entries[place - 1] if place else None

    def earliest_from(self, number: int) -> Entry | None:
        with self._lock:
            place = bisect.bisect_left(self.entries, number, key=lambda entry: entry.progress.number)
            return self.entries[place] if place < len(self.entries) else None

    @property
    def can_scan(self) -> bool:
        traits = self.traits
        return self._trusted and traits.stamps_outlast_damage and self.entries[-1].progress.countable

    def scan(self, container: Container, position: Position) -> None:
        """Add the key frames up to a position by counting packets.

        It stops at the first thing that is amiss, since only decoding tells what that does to the numbers.
        """
        last = self.entries[-1]
        stamps, keys, reordered = self._read_stamps(container, last, position)
        if self.traits.reorder_depth and not (reordered or last.progress.reordered):
            return  # the stamps may be those of the packets, and not of their frames
        intervals = np.diff(stamps, prepend=last.progress.stamp)
        if not len(intervals):
            return
        usual = usual_interval(last.progress, self.traits) if last.progress.number else intervals[0]
        uneven = np.flatnonzero(np.abs(intervals - usual) >= STEADY_WITHIN * usual)
        even_count = uneven[0] if len(uneven) else len(stamps)
        for key in keys:
            rank = int(np.searchsorted(stamps, key.stamp, "right"))
            steady = last.progress.steady and bool(rank <= even_count)
            if not (steady or self.traits.shows_every_loss):
                return  # the jump in time may be a loss
            progress = last.progress._replace(
                number=last.progress.number + rank, stamp=key.stamp, steady=steady, reordered=reordered
            )
            self.add(Entry(progress, key))

    def _read_stamps(
        self, container: Container, last: Entry, position: Position
    ) -> tuple[np.ndarray, list[KeyPacket], bool]:
        """The sorted stamps after an entry, the key frames among them, and whether any were out of order."""
        enough_packets = np.inf if position.in_seconds else self.distance(last, position)
        enough_ticks = position.value / self.traits.tick if position.in_seconds else np.inf
        after, last_stamp = last.progress.stamp, last.progress.origin + enough_ticks
        stamps, surplus = array("q"), 0
        keys: list[tuple[int, KeyPacket]] = []  # each with the count of packets up to it
        for packet, loss in container.packets(last.key):
            # A key frame's number is settled only when no frame before it can still come.
            if loss or surplus > REORDER_LIMIT:
                keys = [(count, key) for count, key in keys if count + REORDER_LIMIT <= len(stamps)]
                break
            if (stamp := packet.pts or 0) > after and not packet.is_discard:
                stamps.append(stamp)
                if packet.is_keyframe and (key := container.key_packet(packet)):
                    keys.append((len(stamps), key))
                if len(stamps) > enough_packets or stamp > last_stamp:
                    surplus += 1
        stored = np.array(stamps)
        reordered = last.progress.reordered or bool((np.diff(stored) < 0).any())
        return np.sort(stored), [key for _, key in keys], reordered
