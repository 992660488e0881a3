"""What the user does in the window: draw the first boxes, watch, pause and correct."""

import itertools
import math
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2

from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.jobs.job import Job
from siamfda.results import Result
from siamfda.tracker import MultiTracker
from siamfda.video.base import Shot
from siamfda.video.drawing import Drawing, Painter, with_grid

if TYPE_CHECKING:
    from siamfda.ui.screen import Screen

DIGITS = "123456789"


def _save_grid(shot: Shot, stem: str) -> Path:
    names = (Path(f"{stem}.grid{number or ''}.png") for number in itertools.count())
    content = cv2.imencode(".png", with_grid(shot.frame))[1].tobytes()
    path = next(path for path in names if not path.exists() or path.read_bytes() == content)
    path.write_bytes(content)
    return path


class Desk:
    def __init__(self, job: Job, show: bool, stop: threading.Event) -> None:
        self.job, self.stop = job, stop
        self.notes: list[str] = []
        self.live = True
        self.screen = self._open("drop --show, and write a video with --output FILE.mp4") if show else None
        self.due: tuple[float, float] | None = None  # the clock and the video's time at the last frame shown
        self.idle_since, self.seconds_a_frame = time.perf_counter(), 0.0

    def _open(self, cure: str) -> "Screen":
        try:
            import tkinter

            from siamfda.ui.screen import Screen
        except ImportError:
            raise InputError(f"this Python has no Tk for a window; install python3-tk, or {cure}") from None
        try:
            return Screen(f"siamfda: {self.job}", self.stop)
        except tkinter.TclError:
            raise InputError(f"there is no display for a window; {cure}") from None

    def first_boxes(self, timed: Shot) -> list[Box]:
        shot = timed
        try:
            screen = self.screen or self._open("give --box X,Y,W,H")
        except InputError as error:
            grid = _save_grid(shot, self.job.path.resolve().stem if self.job.path else "stream")
            raise InputError(f"no box was given, and {error}, read from the grid in {grid}") from None
        boxes: list[Box] = []
        confirmed = False
        while not confirmed and not self.stop.is_set():
            drawn = {str(name): Result(box, 1.0, "tracking") for name, box in enumerate(boxes, 1)}
            screen.keys.clear()
            screen.show(
                Painter(Drawing()).image(shot, drawn),
                "Drag a box around each target.  Enter: start.  Backspace: undo.  Q: quit.",
            )
            screen.wait(lambda: screen.keys or screen.boxes)
            boxes += screen.take_boxes()
            if screen.pressed("BackSpace") and boxes:
                boxes.pop()
            confirmed = screen.pressed("Return", "KP_Enter", "space") and bool(boxes)
        if screen is not self.screen:
            screen.close()
        if not confirmed:
            raise InputError("no box was drawn; drag one and press Enter, or give --box X,Y,W,H")
        self.idle_since = time.perf_counter()
        return boxes

    def review(self, source: Any, starts: Any, begin: Any, end: Any, new_tracker: Any) -> tuple:
        self.live = False
        return starts, end

    def watch(self, timed: Shot, tracker: MultiTracker) -> None:
        shot, live = timed, self.live
        screen = self.screen
        if screen is None:
            return
        spent = time.perf_counter() - self.idle_since
        self.seconds_a_frame += (spent - self.seconds_a_frame) * (0.1 if self.due else 1)
        # A file plays at its own pace, however fast it is tracked.
        due = time.perf_counter()
        if self.due and not live:
            due = max(self.due[0] + shot.time - self.due[1], due)
        screen.wait(lambda: time.perf_counter() >= due)
        caption = (
            f"Frame {shot.number}, tracking at {1 / self.seconds_a_frame:.0f} fps.  Space: pause.  Q: quit."
        )
        screen.show(Painter(Drawing()).image(shot, tracker.results), caption)
        if screen.pressed("space") or screen.corner or screen.boxes:
            self._pause(screen, shot, tracker)
            due = time.perf_counter()
        self.due, self.idle_since = (due, shot.time), time.perf_counter()

    def _pause(self, screen: "Screen", shot: Shot, tracker: MultiTracker) -> None:
        chosen = None
        while not self.stop.is_set():
            names = list(tracker.results)
            for digit, name in zip(DIGITS, names, strict=False):
                chosen = name if screen.pressed(digit) else chosen
            for box in screen.take_boxes():
                distances = {
                    name: math.dist(result.box.centre, box.centre) for name, result in tracker.results.items()
                }
                tracker.add(chosen or min(distances, key=distances.__getitem__, default="1"), shot.frame, box)
            if screen.pressed("space", "Return"):
                return
            screen.keys.clear()
            caption = f"Drag to redraw {chosen or 'the nearest box'}.  1-9: pick one.  Space: go on."
            screen.show(Painter(Drawing()).image(shot, tracker.results), caption)
            screen.wait(lambda: screen.keys or screen.boxes)

    def close(self) -> None:
        if self.screen:
            self.screen.close()
