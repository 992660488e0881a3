"""A source's sound, as an unbroken run of samples on the clock of its frames."""

from collections.abc import Iterator
from contextlib import suppress

import av
import numpy as np

from siamfda.video.container import is_default, open_input
from siamfda.video.source import SoundTrack

AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
LEAD_SECONDS = 0.5  # decoded before the first sample wanted, since a packet depends on those before it
SLACK_SECONDS = 0.02  # by which a packet's time may be off before silence is added or samples are dropped


class Sound:
    """Mono or stereo floats, from `start` seconds after frame 0, with silence where the source has none."""

    def __init__(self, track: SoundTrack, name: str, start: float) -> None:
        self._input = open_input(track.location, name, track.timeouts)
        self._stream = max(self._input.streams.audio, key=is_default)
        self._start = track.origin + start
        self.problem: str | None = None  # the first thing that made it silent
        codec = self._stream.codec_context
        if codec is None:
            self.problem = "there is no decoder for it"
        self.rate = codec.sample_rate if codec and codec.sample_rate in AAC_RATES else AAC_RATES[-1]
        self.channels = 1 if codec and codec.channels == 1 else 2
        self.layout = "mono" if self.channels == 1 else "stereo"
        self._pieces = self._placed_pieces() if codec else iter(())
        self._piece: tuple[int, np.ndarray] | None = None  # the place of its first sample, and its samples
        self._position = 0

    def read(self, count: int) -> np.ndarray:
        """The next samples, as [channels, count]."""
        samples = np.zeros((self.channels, count), np.float32)
        begin, end = self._position, self._position + count
        while piece := self._piece or next(self._pieces, None):
            place, values = piece
            low, high = max(place, begin), min(place + values.shape[1], end)
            if low < high:
                samples[:, low - begin : high - begin] = values[:, low - place : high - place]
            self._piece = piece if place + values.shape[1] > end else None
            if self._piece:
                break
        self._position = end
        return np.nan_to_num(samples, copy=False, posinf=0, neginf=0)  # the encoder fails on these

    def _placed_pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        resampler, kind, next_place = None, None, None
        for time, frame in self._frames():
            place = round((time - self._start) * self.rate)
            if next_place is None or abs(place - next_place) > SLACK_SECONDS * self.rate:
                next_place = place
            frame_kind = frame.format.name, frame.layout.name, frame.sample_rate
            if resampler is None or frame_kind != kind:  # broadcasts change it between programmes
                resampler, kind = av.AudioResampler("fltp", self.layout, self.rate), frame_kind
            frame.pts = None
            for converted in resampler.resample(frame):
                yield next_place, converted.to_ndarray()
                next_place += converted.samples

    def _frames(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each with its time, which runs on where the file's clock is set back, as the video's does."""
        tick, shift, time = float(self._stream.time_base or 0), 0.0, None
        for packet in self._packets():
            if packet.pts is not None:
                if time is not None and packet.pts * tick + shift < time - LEAD_SECONDS:
                    shift = time - packet.pts * tick
                time = packet.pts * tick + shift
                if time < self._start - LEAD_SECONDS:
                    time += (packet.duration or 0) * tick
                    continue
            try:
                for frame in self._stream.decode(packet):
                    begins = (time or 0.0) if frame.pts is None else frame.pts * tick + shift
                    time = begins + frame.samples / frame.sample_rate
                    yield begins, frame
            except av.FFmpegError as error:
                self.problem = self.problem or str(error.strerror)

    def _packets(self) -> Iterator[av.Packet]:
        clock_may_jump = self._input.format.flags & av.format.Flags.ts_discont.value
        try:
            if self._start > 2 * LEAD_SECONDS and not clock_may_jump:
                self._seek(self._start - 2 * LEAD_SECONDS)
            yield from self._input.demux(self._stream)
        except av.FFmpegError as error:
            self.problem = self.problem or str(error.strerror)

    def _seek(self, seconds: float) -> None:
        with suppress(av.FFmpegError):  # then the packets before it are passed over one by one
            self._input.seek(round(seconds * av.time_base))

    def close(self) -> None:
        self._input.close()
