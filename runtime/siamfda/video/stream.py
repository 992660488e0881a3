"""A URL: a network camera, a broadcast or a file on a server."""

import time
from contextlib import closing

from siamfda._util.secrets import source_name
from siamfda.errors import InputError
from siamfda.video.container import Container, is_timeout
from siamfda.video.decoding import Decoder
from siamfda.video.live import Reconnecting
from siamfda.video.source import END, START, Frames, Position, SoundTrack, StalledError, Timeouts

STALL_SHARE = 1 / 3  # of the time-out, after which a silent connection is made anew
PLAYLISTS = ("hls", "dash")  # these come a segment at a time, with silence in between
ONLY_LIVE = ("rtsp", "mpjpeg")  # these send each frame as it is taken
BURST_SECONDS = 2.0  # for which the frames of any other may wait
ENDLESS_BYTES = 2**31 - 1  # some cameras state a length of this or more for a stream that has none


class Stream(Reconnecting):
    """A URL. One that has a duration or a length is a file on a server, and is read whole."""

    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(source_name(url), timeout)
        self.url = url
        self._origin = 0.0  # the time of frame 0 on the stream's own clock
        self._opened: Container | None = None
        self._finished_opening: bytes | None = None  # how the last connection began, if it ended cleanly

    @property
    def timeouts(self) -> Timeouts:
        # A camera that is slow to start gets longer on its second try.
        return Timeouts(self.timeout, self.timeout * STALL_SHARE * min(1 + self._fruitless_tries, 2))

    def _read(self, start: Position, end: Position) -> Frames:
        self._ended, self._finished_opening, self._last_heard = False, None, time.monotonic()
        container = self._first_connection()
        self.live = not _is_whole_file(container)
        self.rate, self.count, self.duration = container.rate, container.count, container.duration
        self.has_sound = bool(container.input.streams.audio)
        if self.live:
            self._opened = container
            yield from super()._read(start, end)
            return
        with closing(container):
            decoder = Decoder(container)
            for timed in decoder.frames(start, end):
                if progress := decoder.timeline.progress:
                    self._origin = progress.origin * container.tick
                yield timed

    def sound_track(self) -> SoundTrack | None:
        return None if self.live else SoundTrack(self.url, self._origin, self.timeouts)

    def _first_connection(self) -> Container:
        try:
            return Container(self.url, self.name, self.timeouts)
        except StalledError:
            if self._stopped.is_set() or time.monotonic() - self._last_heard > self.timeout:
                raise
            self._fruitless_tries += 1
            return Container(self.url, self.name, self.timeouts)

    def _connect(self) -> Frames:
        container, self._opened = self._opened or Container(self.url, self.name, self.timeouts), None
        with closing(container):
            if _is_whole_file(container):  # the broadcast is over, and this is its recording
                self._ended = True
                return
            yield from self._live_frames(container)

    def _live_frames(self, container: Container) -> Frames:
        # Motion JPEG has no times of its own, so its frames are timed as they come.
        by_clock = container.codec.name == "mjpeg" and container.format not in ("rtsp", "matroska")
        may_be_a_file = container.format not in ONLY_LIVE
        self.burst_seconds = BURST_SECONDS if may_be_a_file and not by_clock else 0.0
        patience = self.timeout if container.format in PLAYLISTS else self.timeouts.silence
        connected, stalled = time.monotonic(), False

        def give_up() -> bool:
            """Sound or junk may keep the connection busy while no picture comes."""
            nonlocal stalled
            now = time.monotonic()
            waited = now - self._last_heard
            stalled = waited > self.timeout or (waited > patience and self._last_heard > connected)
            return stalled or self._stopped.is_set()

        decoder = Decoder(container, self._display, live=True, give_up=give_up)
        opening, first_arrival = None, 0.0
        try:
            for count, timed in enumerate(decoder.frames(START, END)):
                if not count:
                    self._display, first_arrival = decoder.display, time.monotonic()
                    opening = repr(decoder.timeline.progress).encode() + timed.frame.thumbnail(4).tobytes()
                    if may_be_a_file and opening == self._finished_opening:
                        self._ended = True  # a file of no stated length, which is about to be replayed
                        return
                if by_clock:
                    timed = timed._replace(time=time.monotonic() - first_arrival if count else 0.0)
                yield timed
        except InputError:
            if stalled or (container.failure and is_timeout(container.failure)):
                raise StalledError("it stalled") from None
            if opening is None or container.failure:
                raise
        self._finished_opening = None if stalled else opening


def _is_whole_file(container: Container) -> bool:
    if container.duration:
        return True
    length = container.input.size or 0
    endless = container.format == "mpjpeg" and length >= ENDLESS_BYTES
    return length > 0 and not endless and container.format not in (*PLAYLISTS, "rtsp", "sdp")
