"""One pass of a decoder over a container."""

from collections import deque
from collections.abc import Callable, Iterator

import av
import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import check_size
from siamfda.frames.conversion import FrameConverter
from siamfda.frames.yuv import Display
from siamfda.video.container import Container, KeyPacket, SeekError
from siamfda.video.index import Entry, Index
from siamfda.video.source import DamageError, Frames, Position, TimedFrame
from siamfda.video.timeline import REORDER_LIMIT, LostCountError, Timeline

SQUARE_ENOUGH = 0.01  # scaling leaves pixel shapes such as 854:853, which no one means


def _display(stream: av.VideoStream, first: av.VideoFrame) -> Display:
    width, height = first.width, first.height
    shape = float(stream.sample_aspect_ratio or 1)
    if abs(shape - 1) > SQUARE_ENOUGH:
        width = round(width * shape)
    check_size(width, height)
    matrix = first.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Display(width, height)
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # x' = ax + cy, y' = bx + dy
    if abs(b) > abs(a):
        return Display(height, width, True, c < 0, b < 0)
    return Display(width, height, False, a < 0, d < 0)


class Decoder:
    """With an `index`, it starts as near to the first frame wanted as it can, and adds what it learns."""

    def __init__(
        self,
        container: Container,
        display: Display | None = None,
        index: Index | None = None,
        threads: int = 0,
        live: bool = False,
        give_up: Callable[[], bool] | None = None,
    ) -> None:
        self.container, self.display, self.index, self.give_up = container, display, index, give_up
        self.timeline = Timeline(container.traits(live))
        container.codec.thread_type = "SLICE" if live else "AUTO"  # frame threads hold frames back
        container.codec.thread_count = threads
        self._packets_ahead = REORDER_LIMIT if container.codec.has_b_frames and not live else 0
        self._keys: dict[int | None, KeyPacket] = {}  # of the key frames in the decoder, by stamp
        self._sought: KeyPacket | None = None  # until its frame has come

    def frames(self, start: Position, end: Position) -> Frames:
        converter, name = FrameConverter(), self.container.name
        entry = self.index.latest_at(start) if self.index else None
        if entry and entry.key:
            self.timeline, self._sought = Timeline(self.timeline.traits, entry.progress), entry.key
        timeline, ended, outcome = self.timeline, True, ""
        try:
            for number, decoded in self._numbered(start):
                self.display = self.display or _display(self.container.stream, decoded)
                time = timeline.time
                if (left := end.distance_from(number, time)) >= 0 >= start.distance_from(number, time):
                    yield TimedFrame(number, time, converter.from_decoded(decoded, self.display))
                if left <= 0:
                    ended = False
                    break
        except LostCountError:
            ended, outcome = False, ", and the frames after it cannot be numbered"
        if timeline.progress is None:
            raise InputError(f"no frame of {name} can be decoded; check that it is a whole video file")
        if ended and self.container.failure:
            timeline.note_damage(str(self.container.failure.strerror))
        elif ended and self.container.ended_early():
            timeline.note_damage("it ends early")
        timeline.finish(ended)
        if damage := timeline.damage:
            raise DamageError(
                f"{name} is damaged or cut short near frame {damage.number} ({damage.cause}){outcome}; "
                "get a whole copy"
            )

    def _numbered(self, start: Position) -> Iterator[tuple[int, av.VideoFrame]]:
        timeline = self.timeline
        for decoded in self._decoded(start):
            if decoded.interlaced_frame and self.container.splits_fields:
                timeline.stop_counting_packets()
            if self._sought:
                if decoded.pts is not None and decoded.pts < self._sought.stamp:
                    continue  # it is shown before the key frame, and needs earlier ones
                if decoded.pts != self._sought.stamp or decoded.is_corrupt:
                    raise SeekError
                progress, self._sought = timeline.progress, None
            else:
                progress = timeline.place(decoded.pts, decoded.key_frame)
            if progress is None:
                continue
            if decoded.is_corrupt:
                timeline.note_damage("a picture is corrupt")
            key = self._keys.pop(decoded.pts, None)
            if self.index and not self.index.entries:
                self.index.add(Entry(progress, None))
            elif self.index and key and decoded.key_frame and not timeline.in_doubt:
                self.index.add(Entry(progress, key))
            yield progress.number, decoded
        if self._sought:
            raise SeekError

    def _decoded(self, start: Position) -> Iterator[av.VideoFrame]:
        codec, skipping = self.container.codec, False
        for packet in self._packets():
            if (unwanted := self._is_before(start, packet)) and packet.pts is not None:
                self.timeline.pass_over(packet.pts)
            if unwanted != skipping:
                codec.skip_frame, skipping = "NONREF" if unwanted else "DEFAULT", unwanted
            yield from self._decode(packet)
        yield from self._decode(None)  # for the frames that the decoder still holds

    def _packets(self) -> Iterator[av.Packet]:
        """A file is read ahead of its decoder, so that all frames before one are known when it comes."""
        ahead: deque[av.Packet] = deque()
        for packet, loss in self.container.packets(self._sought, self.give_up):
            self.timeline.expect(packet.pts, packet.is_keyframe, loss, not packet.is_discard)
            if self.index and packet.is_keyframe and (key := self.container.key_packet(packet)):
                self._keys[packet.pts] = key
            ahead.append(packet)
            if len(ahead) > self._packets_ahead:
                yield ahead.popleft()
        yield from ahead

    def _is_before(self, start: Position, packet: av.Packet) -> bool:
        """Whether its frame surely is, and can be counted without being decoded."""
        timeline = self.timeline
        if not (start.value and timeline.progress and timeline.reordered and timeline.countable):
            return False
        highest_number = timeline.progress.number + timeline.frames_waiting
        time = timeline.time_at(packet.pts or 0)
        return not timeline.in_doubt and start.distance_from(highest_number, time) > 0

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return self.container.codec.decode(packet)
        except av.FFmpegError as error:
            if not self._sought:
                self.timeline.note_error(str(error.strerror))
            return []
