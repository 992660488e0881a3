"""A video file, which can be read from any frame and in both directions."""

from collections import deque
from contextlib import closing, suppress
from pathlib import Path

from siamfda.frames.yuv import Display
from siamfda.video.container import Container, SeekError
from siamfda.video.decoding import Decoder
from siamfda.video.index import Index
from siamfda.video.source import START, DamageError, Frames, Position, SoundTrack, Source

WORTH_A_SCAN = 250  # frames; a shorter way is simply decoded, since key frames are often this far apart
BACKWARD_PIXELS = 64 * 1920 * 1080  # held at once while reading backward
BACKWARD_FRAMES = 250


class VideoFile(Source):
    def __init__(self, path: Path, name: str, threads: int = 0) -> None:
        """With no number of `threads`, FFmpeg chooses."""
        self.path: Path = path
        self.name, self.threads = name, threads
        container = Container(path, name)
        self._unused = [container]  # a pipe can be opened only once
        self.seekable = path.is_file()
        self.rate, self.count, self.duration = container.rate, container.count, container.duration
        self.has_sound = bool(container.input.streams.audio)
        self._pixels = max(container.codec.width * container.codec.height, 1)
        self._index = Index(container.traits())
        self._display: Display | None = None

    def sound_track(self) -> SoundTrack | None:
        origin = self._index.entries[0].progress.origin * self._index.traits.tick
        return SoundTrack(self.path, origin) if self.seekable else None

    def _open(self) -> Container:
        try:
            return self._unused.pop()
        except IndexError:
            return Container(self.path, self.name)

    def _read(self, start: Position, end: Position) -> Frames:
        try:
            if self.seekable:
                self._index_up_to(start)
            yield from self._decode(start, end, self.threads)
        except SeekError:  # it comes before the first frame
            self._index.distrust()
            yield from self._decode(start, end, self.threads)

    def _decode(self, start: Position, end: Position, threads: int) -> Frames:
        with closing(self._open()) as container:
            decoder = Decoder(container, self._display, self._index, threads)
            try:
                yield from decoder.frames(start, end)
            finally:
                self._display = decoder.display

    def _index_up_to(self, position: Position) -> None:
        index = self._index
        if position.value * (self.rate if position.in_seconds else 1) <= WORTH_A_SCAN:
            return
        if self._display is None:  # the first frame sets the picture's size and the numbering
            with suppress(DamageError):
                deque(self._decode(START, START, threads=1), maxlen=0)
        if index.distance(index.entries[-1], position) > WORTH_A_SCAN and index.can_scan:
            with closing(self._open()) as container:
                index.scan(container, position)

    def _read_backward(self, first: int, last: int) -> Frames:
        """Decodes a stretch forward and gives it in reverse, and then the stretch before it."""
        most_frames = min(max(BACKWARD_PIXELS // self._pixels, 1), BACKWARD_FRAMES)
        damage = None
        while last >= first:
            begin = max(last - most_frames + 1, first)
            key = self._index.earliest_from(begin)
            if begin > first and key and key.progress.number <= last:
                begin = key.progress.number  # frames before it would be decoded twice
            stretch = []
            try:
                for timed in self.frames(begin, last):
                    stretch.append(timed)
            except DamageError as error:
                damage = error.with_traceback(None)
            while stretch:
                yield stretch.pop()
            last = begin - 1
        if damage:
            raise damage
