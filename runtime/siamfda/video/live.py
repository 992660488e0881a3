"""Cameras and network streams, which time out and reconnect."""

import logging
import threading
import time
from collections.abc import Iterator

import cv2

from siamfda._util.secrets import source_name
from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame
from siamfda.frames.yuv import Display
from siamfda.video.base import DEFAULT_RATE, Shot, Source
from siamfda.video.decoding import Video

log = logging.getLogger(__name__)
RETRY_SECONDS = 0.5
STALL_SHARE = 1 / 3  # of the time-out, after which a silent connection is made anew


class Reconnecting(Source):
    """Frame numbers and times run on across connections. With no frame for `timeout` seconds, it fails."""

    live = True

    def __init__(self, name: str, timeout: float) -> None:
        self.name, self.timeout = name, timeout
        self.display: Display | None = None
        self.stopped = threading.Event()

    def connect(self) -> Iterator[Shot]:
        raise NotImplementedError

    def stop(self) -> None:
        self.stopped.set()

    def shots(self, start: int = 0) -> Iterator[Shot]:
        number, last_time, heard = 0, 0.0, time.monotonic()
        while not self.stopped.is_set():
            cause, offset = "it ended", None
            try:
                for shot in self.connect():
                    if offset is None:
                        offset = last_time + time.monotonic() - heard if number else 0.0
                        if number:
                            log.warning("%s is back, at frame %d", self.name, number)
                    last_time, heard = offset + shot.time, time.monotonic()
                    yield Shot(number, last_time, shot.frame)
                    number += 1
            except InputError as error:
                if not number or not self.live:
                    raise
                cause = str(error).split(";")[0]
            if not self.live:
                return
            if time.monotonic() - heard > self.timeout:
                raise InputError(
                    f"no frame from {self.name} for {self.timeout:g} s ({cause}); raise --timeout to wait"
                )
            self.stopped.wait(RETRY_SECONDS)


class Stream(Reconnecting):
    """A URL. One that has a duration is a file on a server, and is read whole."""

    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(source_name(url), timeout)
        self.url = url

    def connect(self) -> Iterator[Shot]:
        video = Video(self.url, self.name, self.timeout * (STALL_SHARE if self.display else 1))
        video.display = self.display
        self.live, self.rate, self.count = video.live, video.rate, video.count
        try:
            yield from video.shots()
        finally:
            self.display = video.display


class Camera(Reconnecting):
    def __init__(self, device: int | str, timeout: float) -> None:
        super().__init__(f"camera {device}", timeout)
        self.device = device

    def connect(self) -> Iterator[Shot]:
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # it would list each driver that it tried
        capture, began = cv2.VideoCapture(self.device), None
        try:
            self.rate = max(capture.get(cv2.CAP_PROP_FPS), 0) or DEFAULT_RATE
            while (image := capture.read()[1]) is not None:
                began = began or time.monotonic()
                self.display = self.display or Display(image.shape[1], image.shape[0])
                yield Shot(0, time.monotonic() - began, ArrayFrame(self.display.show(image)))
        finally:
            capture.release()
        raise InputError(f"{self.name} gives no picture; check that it is connected and not in use")
