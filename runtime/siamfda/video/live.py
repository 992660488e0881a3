"""Cameras and network streams, which time out and reconnect."""

import logging
import threading
import time
from abc import abstractmethod
from contextlib import closing

import cv2

from siamfda._util.secrets import source_name
from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame
from siamfda.frames.yuv import Display
from siamfda.video.container import Container, StalledError, Timeouts, is_timeout
from siamfda.video.decoding import Decoder
from siamfda.video.source import DEFAULT_RATE, END, START, Frames, Position, Source, TimedFrame

log = logging.getLogger(__name__)
RETRY_SECONDS = 0.5
STALL_SHARE = 1 / 3  # of the time-out, after which a silent connection is made anew
PLAYLISTS = ("hls", "dash")  # these come a segment at a time, with silence in between
PLAYLIST_BURST_SECONDS = 2.0
ENDLESS_BYTES = 2**31 - 1  # some cameras state a length of this or more for a stream that has none


class Reconnecting(Source):
    """Frame numbers and times run on across connections. With no frame for `timeout` seconds, it fails."""

    live = True

    def __init__(self, name: str, timeout: float) -> None:
        self.name, self.timeout = name, timeout
        self._display: Display | None = None
        self._stopped = threading.Event()
        self._ended = False  # set when there turns out to be nothing to reconnect to
        self._last_heard = 0.0
        self._fruitless_tries = 0

    @abstractmethod
    def _connect(self) -> Frames:
        """The frames of one connection, timed from its first."""

    def stop(self) -> None:
        self._stopped.set()

    def _read(self, start: Position, end: Position) -> Frames:
        with closing(self._across_connections()) as frames:
            for timed in frames:
                if (left := end.distance_from(*timed[:2])) >= 0 >= start.distance_from(*timed[:2]):
                    yield timed
                if left <= 0:
                    return

    def _across_connections(self) -> Frames:
        number, last_time, self._last_heard = 0, 0.0, time.monotonic()
        while not self._stopped.is_set():
            cause, offset = "it ended", None
            try:
                with closing(self._connect()) as frames:
                    for timed in frames:
                        if offset is None:
                            offset = last_time + time.monotonic() - self._last_heard if number else 0.0
                            if number:
                                log.warning("%s is back, at frame %d", self.name, number)
                        last_time, self._fruitless_tries = offset + timed.time, 0
                        yield TimedFrame(number, last_time, timed.frame)
                        number, self._last_heard = number + 1, time.monotonic()
            except InputError as error:
                if not number and not isinstance(error, StalledError):  # a wrong address stays wrong
                    raise
                cause = str(error).split(";")[0]
            if self._ended:
                return
            self._fruitless_tries += offset is None
            if time.monotonic() - self._last_heard > self.timeout:
                raise InputError(
                    f"no frame from {self.name} for {self.timeout:g} s ({cause}); raise --timeout to wait"
                )
            self._stopped.wait(RETRY_SECONDS)


class Stream(Reconnecting):
    """A URL. One that has a duration or a length is a file on a server, and is read whole."""

    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(source_name(url), timeout)
        self.url = url
        self.has_sound = False
        self.origin = 0.0  # the time of frame 0 on the stream's own clock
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
                    self.origin = progress.origin * container.tick
                yield timed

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
        may_be_a_file = not by_clock and container.format != "rtsp"
        self.burst_seconds = PLAYLIST_BURST_SECONDS if may_be_a_file else 0.0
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


class Camera(Reconnecting):
    def __init__(self, device: int | str, timeout: float) -> None:
        super().__init__(f"camera {device}", timeout)
        self.device = device

    def _connect(self) -> Frames:
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # it would list each driver that it tried
        capture, began = cv2.VideoCapture(self.device), None
        try:
            self.rate = max(capture.get(cv2.CAP_PROP_FPS), 0) or DEFAULT_RATE
            while (image := capture.read()[1]) is not None:
                now = time.monotonic()
                began = began or now
                self._display = self._display or Display(image.shape[1], image.shape[0])
                yield TimedFrame(0, now - began, ArrayFrame(self._display.show(image)))
        finally:
            capture.release()
        raise InputError(f"{self.name} gives no picture; check that it is connected and not in use")
