"""Opening a file or a stream with FFmpeg, and reading the packets of its video."""

import bisect
import errno
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av

from siamfda.errors import InputError
from siamfda.frames.base import check_size
from siamfda.video.source import DEFAULT_RATE, StalledError, Timeouts
from siamfda.video.timeline import Loss, StreamTraits

NOT_VIDEO = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw these text files as pictures
STATE_THEIR_LENGTH = ("mov", "matroska", "avi", "flv")  # for others, FFmpeg guesses it
SKIP_DAMAGE_SILENTLY = ("matroska", "avi", "flv")  # but their packets lie close, so the gap shows
ONE_PACKET_A_FRAME = ("h264", "hevc", "av1", "vp9", "mpeg4", "mpeg2video", "mpeg1video")
UNKNOWN_AVI_LENGTH = 2**30  # the count of frames in an AVI that was written to a pipe
AVI_CHUNK_HEADER = 8  # bytes
MOST_BYTES_BETWEEN_PACKETS = 256  # a wider space is one that the demuxer could not make sense of
MPEG4_PLACEHOLDER_BYTES = 8  # a packet this small stands for a frame that was not coded
SYNC_BYTE = 0x47
TRANSPORT_PACKETS = ((188, 0), (192, 0), (192, 4), (204, 0))  # their size, and the sync byte's place in them
MOST_BYTES_CHECKED = 2**24
# Before 19, PyAV refuses a file whose tags are not UTF-8, unless it is told not to.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class SeekError(Exception):
    """A key frame was not where the index has it, or does not decode alone."""


class KeyPacket(NamedTuple):
    """Enough to find a key frame's packet again."""

    position: int  # in the file
    file_stamp: int  # as the file has it
    stamp: int  # as `Container.packets` gave it


def is_timeout(error: av.FFmpegError) -> bool:
    return isinstance(error, av.ExitError) or error.errno == errno.ETIMEDOUT


def _network_options(url: str, timeouts: Timeouts) -> dict[str, str]:
    """Only those that the protocol takes, since PyAV warns of any other."""
    scheme, microseconds = url.partition(":")[0].lower(), str(round(min(timeouts.silence * 1e6, 2**62)))
    options = {"analyzeduration": "1000000"}  # probing for long would delay the first frame
    if scheme.startswith("rtsp"):  # over UDP, lost packets smear the picture
        options |= {"rtsp_flags": "prefer_tcp", "timeout": microseconds}
    elif scheme != "rtp":
        options["rw_timeout"] = microseconds
    if scheme.startswith("http"):  # a file on a server resumes where its connection broke
        options["reconnect"] = "1"
    return options


def open_input(
    location: Path | str, name: str, timeouts: Timeouts | None = None
) -> av.container.InputContainer:
    # The prefix stops a colon in a file's name from being read as a protocol.
    url = f"file:{location}" if isinstance(location, Path) else location
    options, timeout = (_network_options(url, timeouts), timeouts.packet) if timeouts else ({}, None)
    try:
        return av.open(url, container_options=options, timeout=timeout, **_LENIENT)
    except av.FFmpegError as error:  # its own text holds the URL
        cure = "check the address" if timeouts else "check that it is a whole video file"
        kind = StalledError if is_timeout(error) else InputError
        raise kind(f"cannot open {name} as a video ({error.strerror}); {cure}") from None


def is_default(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & stream.disposition.default)


class Container:
    """One pass over a file, or one connection to a stream."""

    def __init__(self, location: Path | str, name: str, timeouts: Timeouts | None = None) -> None:
        self.name, self.input = name, open_input(location, name, timeouts)
        self._file = location if isinstance(location, Path) and location.is_file() else None
        self.format = self.input.format.name.split(",")[0]
        streams = [s for s in self.input.streams.video if not s.disposition & s.disposition.attached_pic]
        stream = max(streams, key=is_default, default=None)
        if stream is None or stream.codec_context is None or self.format in NOT_VIDEO:
            self.close()
            raise InputError(
                f"{name} holds no video that can be decoded; give a video file or a folder of images"
            )
        self.stream, self.codec = stream, stream.codec_context
        check_size(self.codec.width or 1, self.codec.height or 1)
        # A raw stream has no timestamps, and its demuxer's rate is a fixed guess.
        self.raw = bool(self.input.format.flags & av.format.Flags.no_timestamps.value)
        own_rate = self.codec.framerate if self.raw else None
        self.rate = float(own_rate or stream.average_rate or stream.guessed_rate or DEFAULT_RATE)
        # Whether each half of an interlaced frame may have a packet of its own.
        self.splits_fields = self.codec.name in ("h264", "hevc") and self.format != "avi"
        states_length = stream.frames < UNKNOWN_AVI_LENGTH
        self.count = stream.frames if states_length and stream.frames else None
        self.duration = self.input.duration / av.time_base if states_length and self.input.duration else None
        self.tick = 1 / self.rate if self.raw or not stream.time_base else float(stream.time_base)
        self.failure: av.FFmpegError | None = None  # what ended the packets, if not the end of the file
        self._shift = 0  # what `packets` adds to the file's stamps
        self._ends: dict[int, av.Packet] = {}  # each stream's latest packet
        self._latest_stamp, self._packet_count = 0, 0

    def close(self) -> None:
        self.input.close()

    def traits(self, live: bool = False) -> StreamTraits:
        codec = self.codec.codec
        # FFmpeg counts an AVI's packets to time them, which only the file's index can check.
        unindexed_avi = self.format == "avi" and len(self.stream.index_entries) < (self.count or math.inf) / 4
        return StreamTraits(
            tick=self.tick,
            rate=self.rate,
            has_stamps=not self.raw,
            stamps_outlast_damage=not self.raw and not unindexed_avi,
            one_packet_a_frame=codec.intra_only or codec.canonical_name in ONE_PACKET_A_FRAME,
            reorder_depth=self.codec.reorder_depth,
            shows_every_loss=self.format in ("mov", *SKIP_DAMAGE_SILENTLY),
            lists_every_packet=self.format == "mov",
            live=live,
        )

    def packets(
        self, key: KeyPacket | None = None, give_up: Callable[[], bool] | None = None
    ) -> Iterator[tuple[av.Packet, Loss | None]]:
        """The video's packets from `key` on, each with any sign that something is amiss at it.

        Their `pts` run on where the file's clock is set back. A raw stream's packets are numbered instead.
        `give_up` is asked after each packet of any stream.
        """
        highest = last_dts = -math.inf
        period, count = round(1 / self.rate / self.tick) or 1, key.stamp if key else 0
        by_dts, raw, last_position = self.format == "avi", self.raw, None
        placeholder_bytes = MPEG4_PLACEHOLDER_BYTES if self.codec.name == "mpeg4" else 0
        for packet, bytes_skipped in self._demux(key, give_up):
            stamp = count if raw else packet.dts if by_dts else packet.pts
            count += 1
            loss = Loss.POSSIBLE if bytes_skipped else None
            if packet.is_corrupt:  # HLS may number each segment's packets afresh, which looks the same
                loss = Loss.POSSIBLE if self.format == "hls" else Loss.CERTAIN
            elif stamp is None or packet.size <= placeholder_bytes:
                loss = loss or Loss.UNCOUNTED
            if stamp is not None:
                dts = packet.dts
                if (
                    dts is not None
                    and dts - last_dts > 1.5 * period
                    and self._lost_sync(last_position, packet)
                ):
                    loss = loss or Loss.POSSIBLE
                if key:
                    self._shift, key = key.stamp - stamp, None
                elif bytes_skipped and by_dts:
                    self._shift = self._indexed_stamp(packet, stamp + self._shift) - stamp
                elif stamp + self._shift <= highest and (
                    packet.is_keyframe or (dts is not None and dts < last_dts - 1 / self.tick)
                ):
                    self._shift, loss = int(highest) + period - stamp, Loss.NEW_CLOCK
                packet.pts = stamp = stamp + self._shift
                if stamp > highest:
                    highest, self._latest_stamp = stamp, stamp + (packet.duration or 0)
                last_dts, last_position = last_dts if dts is None else dts, packet.pos
            self._packet_count += 1
            yield packet, loss

    def _demux(
        self, key: KeyPacket | None, give_up: Callable[[], bool] | None
    ) -> Iterator[tuple[av.Packet, bool]]:
        """Each packet, and whether the demuxer passed over bytes before it: it does so without a word."""
        watches_bytes, index = self.format in SKIP_DAMAGE_SILENTLY, self.stream.index
        next_byte, skipped, video_packet = math.inf, False, None
        try:
            if key:
                self._seek(key)
            for packet in self.input.demux():
                if give_up and give_up():
                    return
                if not (size := packet.size):
                    continue
                if watches_bytes and (position := packet.pos) is not None:
                    if position - next_byte > MOST_BYTES_BETWEEN_PACKETS:
                        skipped = not (
                            video_packet and video_packet.has_sidedata("matroska_block_additional")
                        )
                    # Packets of sound that share a block have one position.
                    next_byte = (next_byte if position < next_byte < math.inf else position) + size
                if packet.stream_index != index:
                    self._ends[packet.stream_index] = packet
                    continue
                if key:
                    if packet.pos != key.position:
                        if (packet.pos or 0) > key.position:
                            break
                        continue
                    key, skipped = None, False
                yield packet, skipped
                skipped, video_packet = False, packet
        except av.FFmpegError as error:
            # Where a server states no length, FFmpeg takes even the proper end for a fault.
            if self._file or error.errno != errno.EIO or (self.input.size or 0) > 0:
                self.failure = error
        if key:
            raise SeekError

    def _lost_sync(self, begin: int | None, packet: av.Packet) -> bool:
        """Whether a transport stream is broken from `begin` to a packet, which its demuxer may not say."""
        if self.format != "mpegts" or not self._file or begin is None or (packet.pos or 0) <= begin:
            return False
        with self._file.open("rb") as file:
            file.seek(begin)
            between = file.read(min((packet.pos or 0) - begin, MOST_BYTES_CHECKED))
        return all(set(between[offset::size]) != {SYNC_BYTE} for size, offset in TRANSPORT_PACKETS)

    def _seek(self, key: KeyPacket) -> None:
        if self.raw or self.format == "mpegts":
            self.input.seek(key.position, unsupported_byte_offset=True)
        else:
            self.input.seek(key.file_stamp, stream=self.stream)

    def _indexed_stamp(self, packet: av.Packet, otherwise: int) -> int:
        entries, position = self.stream.index_entries, (packet.pos or 0) - AVI_CHUNK_HEADER
        place = bisect.bisect_left(entries, position, key=lambda entry: entry.pos)
        return (
            entries[place].timestamp if place < len(entries) and entries[place].pos == position else otherwise
        )

    def key_packet(self, packet: av.Packet) -> KeyPacket | None:
        """Of the packet that `packets` gave last, if it can be found again."""
        if packet.pos is None or packet.pts is None:
            return None
        by_pts = self.format in ("mov", "matroska") or packet.dts is None
        return KeyPacket(packet.pos, packet.pts - self._shift if by_pts else packet.dts or 0, packet.pts)

    def ended_early(self) -> bool:
        """Demuxers end without an error where the file does, so compare with what its header promised."""
        if self.format not in STATE_THEIR_LENGTH or (self.count and self._packet_count >= self.count):
            return False
        # FFmpeg shrinks a cut AVI's duration, but not its count of ticks.
        promised = (self.count or 0) * self.tick if self.format == "avi" else self.duration or 0
        ends = [
            float(((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
            for packet in self._ends.values()
        ]
        # A trimmed MP4 also has fewer packets than it counts, so there the time must agree.
        allowance = max(2 / self.rate, 0.1 if self.format == "mov" and self.count else 0.5)
        return max([self._latest_stamp * self.tick, *ends]) < promised - allowance
