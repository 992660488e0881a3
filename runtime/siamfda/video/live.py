"""Live sources, which time out and reconnect, and the simplest of them: a local camera."""

import logging
import threading
import time
from abc import abstractmethod
from contextlib import closing

import cv2

from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame
from siamfda.frames.yuv import Display
from siamfda.video.source import DEFAULT_RATE, Frames, Position, Source, StalledError, TimedFrame

log = logging.getLogger(__name__)
RETRY_SECONDS = 0.5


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
