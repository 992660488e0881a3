"""Video files and network streams, through FFmpeg."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import check_size
from siamfda.frames.conversion import FrameConverter
from siamfda.frames.yuv import Display
from siamfda.video.base import DEFAULT_RATE, Shot, Source

NOT_VIDEO = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw these text files as pictures
STATE_THEIR_LENGTH = ("mov", "matroska", "avi", "flv")  # for others, FFmpeg guesses it
# Before 19, PyAV refuses a file whose tags are not UTF-8, unless it is told not to.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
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
    return (
        Display(height, width, True, c < 0, b < 0)
        if abs(b) > abs(a)
        else Display(width, height, False, a < 0, d < 0)
    )


class Video(Source):
    """One pass over a file, or one connection to a stream."""

    def __init__(
        self, location: Path | str, name: str, timeout: float | None = None, threads: int = 0
    ) -> None:
        """With no number of `threads`, FFmpeg chooses."""
        self.name = name
        # The prefix stops a colon in a file's name from being read as a protocol.
        url = f"file:{location}" if isinstance(location, Path) else location
        options = {"analyzeduration": "1000000"} if timeout else {}
        if url.lower().startswith("rtsp"):
            options["rtsp_flags"] = "prefer_tcp"  # over UDP, lost packets smear the picture
        try:
            self.container = av.open(url, container_options=options, timeout=timeout, **_LENIENT)
        except av.FFmpegError as error:  # its own text holds the URL
            cure = "check the address" if timeout else "check that it is a whole video file"
            raise InputError(f"cannot open {name} as a video ({error.strerror}); {cure}") from None
        streams = [s for s in self.container.streams.video if not s.disposition & s.disposition.attached_pic]
        if not streams or self.container.format.name in NOT_VIDEO or streams[0].codec_context is None:
            self.container.close()
            raise InputError(
                f"{name} holds no video that can be decoded; give a video file or a folder of images"
            )
        self.stream = streams[0]
        check_size(self.stream.codec_context.width or 1, self.stream.codec_context.height or 1)
        self.live = timeout is not None and not self.container.duration
        codec = self.stream.codec_context
        codec.thread_type = "SLICE" if self.live else "AUTO"  # frame threads hold frames back
        codec.thread_count = threads
        self.rate = float(self.stream.average_rate or self.stream.guessed_rate or DEFAULT_RATE)
        self.count = self.stream.frames or None
        self.display: Display | None = None
        self.damage: tuple[int, str] | None = None  # the first frame that it may touch, and its cause
        self.decoded = self.packets = 0
        self.end = 0.0  # of any stream's packets, in seconds

    def _note(self, cause: str) -> None:
        self.damage = self.damage or (self.decoded, cause)

    def _packets(self) -> Iterator[av.Packet | None]:
        try:
            for packet in self.container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base:
                    self.end = max(self.end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is self.stream and packet.size:
                    self.packets += 1
                    yield packet
        except av.FFmpegError as error:
            self._note(str(error.strerror))
        yield None  # for the frames that the decoder still holds

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            try:
                frames = self.stream.codec_context.decode(packet)
            except av.FFmpegError as error:
                if self.decoded:  # a recording may well begin between two key frames
                    self._note(str(error.strerror))
                continue
            for frame in frames:
                if frame.is_corrupt:
                    self._note("a picture is corrupt")
                yield frame

    def shots(self, start: int = 0) -> Iterator[Shot]:
        converter = FrameConverter()
        origin, time = None, -1 / self.rate
        with self.container:
            for decoded in self._decode():
                self.display = self.display or _display(self.stream, decoded)
                last, time = time, time + 1 / self.rate
                if decoded.pts is not None and self.stream.time_base:
                    stamp = float(decoded.pts * self.stream.time_base)
                    if origin is None or stamp - origin <= last:  # the first frame, or a clock set back
                        origin = stamp - time
                    time = stamp - origin
                if self.decoded >= start:
                    yield Shot(self.decoded, time, converter.from_decoded(decoded, self.display))
                self.decoded += 1
            if self._cut_short():
                self._note("it ends early")
        if not self.decoded:
            raise InputError(f"no frame of {self.name} can be decoded; check that it is a whole video file")
        if self.damage:
            frame, cause = self.damage
            raise InputError(
                f"{self.name} is damaged or cut short near frame {frame} ({cause}); get a whole copy"
            )

    def _cut_short(self) -> bool:
        """Demuxers end without an error where the file does, so compare with what its header promised."""
        kind = self.container.format.name.split(",")[0]
        if kind not in STATE_THEIR_LENGTH or (self.count and self.packets >= self.count):
            return False
        promised = (self.container.duration or 0) / av.time_base
        if kind == "avi":  # FFmpeg shrinks a cut file's duration, but not its count of ticks
            promised = float(self.stream.frames * (self.stream.time_base or 0))
        # A trimmed MP4 also has fewer packets than it counts, so there the time must agree.
        return self.end < promised - max(2 / self.rate, 0.1 if kind == "mov" and self.count else 0.5)
