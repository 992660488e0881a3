"""Written video, with the results drawn on it and the source's sound."""

import queue
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from siamfda.errors import InputError
from siamfda.frames.base import check_size
from siamfda.video.canvas import YuvCanvas, colour_space_of, even_size
from siamfda.video.drawing import Drawing, Painter, Results
from siamfda.video.following import FollowingCrop
from siamfda.video.source import Source, TimedFrame

if TYPE_CHECKING:
    from siamfda.video.sound import Sound

FRAMES_BEHIND = 4
SMALLEST_CROP = 16  # pixels a side


@dataclass(frozen=True)
class VideoOptions:
    drawing: Drawing = field(default_factory=Drawing)
    follow: tuple[int, int] | None = None  # the size of a crop that follows the targets
    sound: bool = True

    def __post_init__(self) -> None:
        if self.follow:
            if min(self.follow) < SMALLEST_CROP:
                raise InputError(
                    f"the crop to follow is too small; give at least {SMALLEST_CROP} pixels a side"
                )
            check_size(*self.follow)


def parse_size(text: str) -> tuple[int, int]:
    if not (size := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×]\s*([0-9]{1,9})\s*", text)):
        raise InputError(f"cannot read the size {text!r}; give a width and a height, such as 640x360")
    return int(size[1]), int(size[2])


class VideoWriter:
    """Draws and encodes on a thread of its own. Once it is closed, `notes` has what its user should know."""

    def __init__(self, path: Path, source: Source, options: VideoOptions) -> None:
        self._path, self._source, self._options = path, source, options
        self.notes: list[str] = []
        self._queue: queue.Queue[tuple[TimedFrame, Results] | None] = queue.Queue(FRAMES_BEHIND)
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="siamfda encoder", daemon=True)
        self._thread.start()

    def write(self, timed: TimedFrame, results: Results) -> None:
        if self._error:
            raise self._error
        self._queue.put((timed, results))

    def close(self) -> None:
        if self._thread.is_alive():
            self._queue.put(None)
            self._thread.join()
        if self._error:
            raise self._error

    def _run(self) -> None:
        # Once it has met the end, this iterator stays empty.
        work, painter = iter(self._queue.get, None), Painter(self._options.drawing)
        try:
            if first := next(work, None):
                self._encode(first[0], chain([first], work), painter)
        except Exception as error:  # raised again in the tracking thread
            self._error = error
            for _ in work:
                pass
        self.notes += painter.cover.notes()

    def _encode(
        self, first: TimedFrame, work: Iterator[tuple[TimedFrame, Results]], painter: Painter
    ) -> None:
        from siamfda.video.encoding import Encoder

        size = even_size(*self._options.follow) if self._options.follow else None
        crop = FollowingCrop(size, (first.frame.width, first.frame.height)) if size else None
        colour_space = colour_space_of(first.frame)
        with ExitStack() as stack:
            if sound := self._open_sound(first.time):
                stack.callback(sound.close)
            encoder = stack.enter_context(closing(Encoder(self._path, self._source.rate, sound)))
            for timed, results in work:
                area = crop.area(timed.time, results) if crop else None
                canvas = YuvCanvas(timed.frame, colour_space, area, size)
                painter.paint(canvas, timed, results, area)
                encoder.write(canvas, timed.time)
        if sound and sound.problem:
            self.notes.append(f"the video is silent where the sound cannot be decoded ({sound.problem})")

    def _open_sound(self, start: float) -> "Sound | None":
        from siamfda.video.sound import Sound

        if not (self._options.sound and self._source.has_sound):
            return None
        if track := self._source.sound_track():
            try:
                return Sound(track, self._source.name, start)
            except InputError:
                pass  # a server may give a file only once
        self.notes.append("the video has no sound, which is kept only from a source that can be read twice")
        return None
