"""Playing a file in the window, with stepping, seeking and corrections."""

import math
import time
from typing import TYPE_CHECKING

from siamfda.ui.editing import EDITING_HELP, Editor
from siamfda.ui.events import Event, Key, Seek
from siamfda.ui.review import Review
from siamfda.video.drawing import Painter, Results
from siamfda.video.source import TimedFrame

if TYPE_CHECKING:
    from siamfda.ui.screen import Screen

PLAYER_HELP = (
    "Space: play or pause   Left, Right: a frame   Up, Down: a second   Home, End\n"
    f"{EDITING_HELP}   U: undo\n"
    "F: finish the video without the window   Q: quit, and keep what was seen"
)
REDRAW_SECONDS = 0.1  # between two pictures while tracking towards a far frame
LONGEST_WAIT = 1.0  # seconds between two frames that are played


def show_frame(
    screen: "Screen", painter: Painter, editor: Editor, timed: TimedFrame, results: Results, text: str
) -> None:
    picked = results.get(editor.picked or "")
    text = f"Frame {timed.number}, {timed.time:.2f} s.  {text}"
    screen.show(painter.image(timed, results), text, picked.box if picked else None)


class Player:
    """It ends with the video, unless the user has paused it: then they may want to go back."""

    def __init__(
        self, screen: "Screen", review: Review, editor: Editor, painter: Painter, rate: float, last: float
    ) -> None:
        """`last` is about the number of the last frame, for the seek bar."""
        self._screen, self._review, self._editor, self._painter = screen, review, editor, painter
        self._rate, self._last = rate, last
        self._place = len(review.numbers) - 1
        self._first = review.numbers[0]
        self._timed, self._results = review.frame(self._place), review.results[self._place]
        self._playing, self._has_paused = True, False
        self.finished = False  # whether the user wants the results of the whole video

    def run(self) -> None:
        due = time.monotonic()
        self._draw()
        while not self.finished:
            event = self._screen.next_event(due if self._playing else math.inf)
            if event:
                self._handle(event)
                due = time.monotonic()
            elif self._screen.closed:
                return
            elif self._screen.dragging:
                self._pause()
            else:
                due = self._play_on(due)
            self._draw()

    def _play_on(self, due: float) -> float:
        """Returns when the frame after this one is due, so that a file plays at its own pace."""
        before = self._timed
        self._go_to(before.number + 1)
        if self._timed.number == before.number:
            self.finished, self._playing = not self._has_paused and self._review.ended, False
        return max(due + min(self._timed.time - before.time, LONGEST_WAIT), time.monotonic())

    def _pause(self) -> None:
        self._playing, self._has_paused = False, True

    def _handle(self, event: Event) -> None:
        number, second, was_playing = self._timed.number, max(round(self._rate), 1), self._playing
        self._pause()
        match event:
            case Key("space" | "return" | "kp_enter"):
                self._playing = not was_playing
            case Key("f"):
                self.finished = True
            case Key("left"):
                self._go_to(self._review.numbers[max(self._place - 1, 0)])
            case Key("right" | "up" | "down" | "home" | "end" as key):
                steps = {"right": 1, "up": -second, "down": second, "home": -math.inf, "end": math.inf}
                self._go_to(number + steps[key])
            case Seek(share):
                self._go_to(round(self._first + share * self._length))
            case Key("u" | "backspace"):
                if (changed := self._editor.corrections.undo()) is not None:
                    self._track_again(changed)
            case _:
                if self._editor.handle(event, number, self._results):
                    self._track_again(number)

    def _track_again(self, number: int) -> None:
        self._review.restart(self._editor.corrections.starts, number)
        self._go_to(number, interruptible=False)

    def _go_to(self, number: float, interruptible: bool = True) -> None:
        """A frame beyond those tracked is reached by tracking to it, which any key or click stops."""
        review, drawn = self._review, time.monotonic()
        while (not review.numbers or review.numbers[-1] < number) and review.track_next():
            if interruptible and review.numbers[-1] < number and time.monotonic() - drawn > REDRAW_SECONDS:
                self._move(len(review.numbers) - 1)
                self._draw("Tracking; any key stops.")
                if self._screen.has_event or self._screen.closed:
                    return
                drawn = time.monotonic()
        self._move(review.place_of(number))

    def _move(self, place: int) -> None:
        if place != self._place + 1:
            self._painter.forget_motion()
        self._timed = self._review.frame(place, backward=place == self._place - 1)
        self._place, self._results = place, self._review.results[place]

    @property
    def _length(self) -> float:
        review = self._review
        return max((review.furthest if review.ended else max(self._last, review.furthest)) - self._first, 1)

    def _draw(self, state: str = "") -> None:
        corrections = self._editor.corrections
        keyframes = (start.frame or 0 for start in corrections.starts)
        shown, tracked, *marks = (
            (number - self._first) / self._length
            for number in (self._timed.number, self._review.numbers[-1], *keyframes)
        )
        self._screen.show_bar(shown, tracked, marks)
        state = state or ("" if self._playing else self._editor.prompt(self._results))
        note = f"  ({corrections.note})" if corrections.note else ""
        text = f"{state}{note}\n{PLAYER_HELP}"
        show_frame(self._screen, self._painter, self._editor, self._timed, self._results, text)
