"""The window's part in a job: asking for the first boxes, and showing results to be corrected."""

import math
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.jobs.job import Job
from siamfda.labels.starts import Start
from siamfda.labels.writer import STANDARD_OUTPUT
from siamfda.results import Result
from siamfda.tracker import MultiTracker
from siamfda.ui.corrections import Corrections, numbered_paths
from siamfda.ui.editing import EDITING_HELP, Editor
from siamfda.ui.events import Drag, Event, Key
from siamfda.ui.player import Player, show_frame
from siamfda.ui.review import Review
from siamfda.video.drawing import Drawing, Painter, with_grid
from siamfda.video.source import Position, Source, TimedFrame

if TYPE_CHECKING:
    from siamfda.ui.screen import Screen

FIRST_BOXES_HELP = "Drag a box around each target.\nEnter: start   Backspace: undo   Q: quit"


class Window:
    """Without `show`, it opens only to ask for the first boxes."""

    def __init__(self, job: Job, show: bool, stop: threading.Event) -> None:
        self._job, self._stop = job, stop
        self._name = job.path.resolve().stem if job.path else "stream"
        self._screen = self._open("drop --show, and write a video with --output FILE.mp4") if show else None
        self._painter = Painter(job.video.drawing)
        self._editor: Editor | None = None

    @property
    def notes(self) -> list[str]:
        return [self._editor.corrections.note] if self._editor and self._editor.corrections.note else []

    def _open(self, cure: str) -> "Screen":
        try:
            import tkinter

            from siamfda.ui.screen import Screen
        except ImportError:
            raise InputError(f"this Python has no Tk for a window; install python3-tk, or {cure}") from None
        try:
            return Screen(f"siamfda: {self._job}", self._stop)
        except tkinter.TclError:
            raise InputError(f"there is no display for a window; {cure}") from None

    def _new_editor(self, starts: list[Start]) -> Editor:
        files = [path for path in self._job.outputs if path != STANDARD_OUTPUT]
        folder = next((path.parent for path in files if not path.exists() or path.is_file()), Path())
        return Editor(Corrections(starts, folder / f"{self._name}.corrections", files))

    def first_boxes(self, timed: TimedFrame) -> list[Box]:
        try:
            screen = self._screen or self._open("give --box X,Y,W,H")
        except InputError as error:
            grid = self._save_grid(timed)
            raise InputError(f"no box was given, and {error}, read from the grid in {grid}") from None
        boxes = _ask_for_boxes(screen, timed)
        if screen is not self._screen:
            screen.close()
        if not boxes:
            raise InputError("no box was drawn; drag one and press Enter, or give --box X,Y,W,H")
        return boxes

    def _save_grid(self, timed: TimedFrame) -> Path:
        content = cv2.imencode(".png", with_grid(timed.frame))[1].tobytes()
        paths = numbered_paths(Path(f"{self._name}.grid"), ".png")
        path = next(path for path in paths if not path.exists() or path.read_bytes() == content)
        path.write_bytes(content)
        return path

    def review(
        self,
        source: Source,
        starts: list[Start],
        begin: Position,
        end: Position,
        new_tracker: Callable[[], MultiTracker],
    ) -> tuple[list[Start], Position]:
        """Play a source that can seek. Returns the corrected starts, and the last frame to report."""
        if self._screen is None:
            return starts, end
        self._editor = self._new_editor(starts)
        with closing(Review(source, starts, begin, end, new_tracker)) as review:
            while review.track_next() and self._job.start.distance_from(*review.frame(-1)[:2]) > 0:
                if self._stop.is_set():  # still among the frames that lead up to the first one asked for
                    return starts, end
            if not review.numbers:
                return starts, end
            last = _last_number(source, end)
            player = Player(self._screen, review, self._editor, self._painter, source.rate, last)
            player.run()
        self.close()
        self._stop.clear()  # the first signal only closes the window, so that what was seen is written
        return self._editor.corrections.starts, end if player.finished else Position(review.furthest)

    def watch(self, timed: TimedFrame, tracker: MultiTracker) -> None:
        """Show a frame of a source that cannot seek, and pause there if the user asks."""
        if (screen := self._screen) is None:
            return
        results = tracker.results
        editor = self._editor = self._editor or self._new_editor([])
        editor.corrections.include(timed.number, {name: result.box for name, result in results.items()})
        show_frame(screen, self._painter, editor, timed, results, "\nSpace: pause   Q: quit")
        event = screen.next_event(until=0)
        if event or screen.dragging:
            self._pause(screen, editor, timed, tracker, None if event == Key("space") else event)
        if screen.closed:
            self._stop.set()

    def _pause(
        self, screen: "Screen", editor: Editor, timed: TimedFrame, tracker: MultiTracker, event: Event | None
    ) -> None:
        while not screen.closed and event not in (Key("space"), Key("return")):
            change = editor.handle(event, timed.number, tracker.results) if event else None
            if change and change.box:
                tracker.add(change.name, timed.frame, change.box)
            elif change:
                tracker.remove(change.name)
            text = f"{editor.prompt(tracker.results)}\n{EDITING_HELP}\nSpace: go on   Q: quit"
            show_frame(screen, self._painter, editor, timed, tracker.results, text)
            event = screen.next_event()

    def close(self) -> None:
        if self._screen:
            self._screen.close()
        self._screen = None


def _ask_for_boxes(screen: "Screen", timed: TimedFrame) -> list[Box]:
    boxes: list[Box] = []
    while True:
        drawn = {str(name): Result(box, 1.0, "tracking") for name, box in enumerate(boxes, 1)}
        screen.show(Painter(Drawing()).image(timed, drawn), FIRST_BOXES_HELP)
        match screen.next_event():
            case None:
                return []
            case Drag(box):
                boxes.append(box)
            case Key("backspace"):
                del boxes[-1:]
            case Key("return" | "kp_enter" | "space") if boxes:
                return boxes


def _last_number(source: Source, end: Position) -> float:
    """An estimate, or 0 if there is none."""
    length = source.duration * source.rate if source.duration else source.count or math.inf
    last = min(length - 1, end.value * (source.rate if end.in_seconds else 1))
    return last if math.isfinite(last) else 0
