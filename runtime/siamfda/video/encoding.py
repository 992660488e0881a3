"""H.264 and AAC in an MP4 that a browser plays, and that still plays if its writer is killed."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2

from siamfda.video.canvas import YuvCanvas
from siamfda.video.sound import Sound

CLOCK = Fraction(1, 90_000)
LIMITED_RANGE, FULL_RANGE = 1, 2  # FFmpeg's numbers
# Each thread, and each frame of lookahead, holds about 20 and 7 MB of a 1080p video.
X264 = {"preset": "veryfast", "crf": "20", "bf": "0", "x264-params": "rc-lookahead=4:sync-lookahead=0"}
MAX_THREADS = 4  # about as many as one drawing thread can feed
AAC = {"aac_coder": "fast"}
AAC_BITS_A_CHANNEL = 96_000  # a second
AAC_FRAME = 1024  # samples


def encoder_threads() -> int:
    return min(cv2.getNumberOfCPUs() + 1, MAX_THREADS)


class Encoder:
    """The first picture sets the size and the colours. FFmpeg's errors are raised as `OSError`."""

    def __init__(self, path: Path, rate: float, sound: Sound | None = None) -> None:
        self._path, self._rate, self._sound = path, rate, sound
        # Written in fragments, each whole in itself, and turned into a plain MP4 when it is closed.
        options = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}
        self._container = av.open(f"file:{path}", "w", "mp4", container_options=options)
        self._video: av.VideoStream | None = None
        self._audio: av.AudioStream | None = None
        self._first_time, self._last_stamp, self._samples = 0.0, -1, 0

    def _add_video(self, first: YuvCanvas) -> av.VideoStream:
        rate = Fraction(self._rate).limit_denominator(1001) or Fraction(1, 1000)
        stream = self._container.add_stream("libx264", rate, dict(X264))
        codec, colours = stream.codec_context, first.colour_space
        codec.width, codec.height, codec.pix_fmt = first.width, first.height, "yuv420p"
        codec.colorspace, codec.color_primaries, codec.color_trc = colours.matrix, *colours[2:]
        codec.color_range = FULL_RANGE if colours.full_range else LIMITED_RANGE
        stream.time_base = codec.time_base = CLOCK
        codec.thread_type, codec.thread_count = "AUTO", encoder_threads()
        return stream

    def _add_audio(self, sound: Sound) -> av.AudioStream:
        stream = self._container.add_stream("aac", sound.rate, dict(AAC), layout=sound.layout)
        stream.codec_context.bit_rate = min(AAC_BITS_A_CHANNEL, 4 * sound.rate) * sound.channels
        # AAC begins with a frame of silence. It takes the place of the first samples, so nothing is delayed.
        self._samples = sound.read(AAC_FRAME).shape[1]
        return stream

    def write(self, canvas: YuvCanvas, time: float) -> None:
        with self._naming_the_file():
            if self._video is None:
                self._video, self._first_time = self._add_video(canvas), time
                self._audio = self._add_audio(self._sound) if self._sound else None
            frame = av.VideoFrame.from_numpy_buffer(canvas.buffer, "yuv420p")
            self._last_stamp = max(round((time - self._first_time) / CLOCK), self._last_stamp + 1)
            frame.pts, frame.time_base = self._last_stamp, CLOCK
            self._container.mux(self._video.encode(frame))
            self._write_sound(float(self._last_stamp * CLOCK))

    def _write_sound(self, until: float) -> None:
        sound = self._sound
        while sound and self._audio and (missing := round(until * sound.rate) - self._samples) > 0:
            frame = av.AudioFrame.from_ndarray(sound.read(min(missing, sound.rate)), "fltp", sound.layout)
            frame.sample_rate, frame.time_base, frame.pts = sound.rate, Fraction(1, sound.rate), self._samples
            self._samples += frame.samples
            self._container.mux(self._audio.encode(frame))

    def close(self) -> None:
        try:
            with self._naming_the_file(), self._container:
                self._write_sound(float(self._last_stamp * CLOCK) + 1 / self._rate)
                for stream in (self._video, self._audio):
                    if stream:
                        self._container.mux(stream.encode(None))
        finally:
            _drop_cut_fragment(self._path)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None


def _drop_cut_fragment(path: Path) -> None:
    """A full disk leaves a part of a fragment, at which a player would stop with an error."""
    if not path.is_file():
        return
    with path.open("r+b") as file:
        size, position, whole = path.stat().st_size, 0, 0
        while len(header := file.read(16)) >= 8:
            length, kind = struct.unpack_from(">I4s", header)
            length = int.from_bytes(header[8:], "big") if length == 1 else length
            if not 8 <= length <= size - position:
                break
            position = file.seek(position + length)
            if kind != b"moof":  # a fragment is this index and the data after it
                whole = position
        file.truncate(whole)
