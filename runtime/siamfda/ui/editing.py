"""Picking a target, and what the user's keys and drags then mean for it."""

import math
from typing import NamedTuple

from siamfda.backends.base import MAX_TARGETS
from siamfda.boxes import Box
from siamfda.ui.corrections import Corrections
from siamfda.ui.events import Click, Drag, Event, Key
from siamfda.video.drawing import Results

DIGITS = tuple("123456789")
EDITING_HELP = "Drag: correct   Click, Tab, 1-9: pick   N: new target   E: end target"


class Change(NamedTuple):
    name: str
    box: Box | None  # None ends the target


class Editor:
    def __init__(self, corrections: Corrections) -> None:
        self.corrections = corrections
        self.picked: str | None = None
        self._adding = False

    def prompt(self, results: Results) -> str:
        if self._adding or not results:
            return "Drag a box around the new target."
        return f"Drag to correct {self.picked if self.picked in results else 'the nearest target'}."

    def handle(self, event: Event, number: int, results: Results) -> Change | None:
        """Returns what the event changes on this frame, which is then among the corrections."""
        names, change = list(results), None
        picked = self.picked if self.picked in results else None
        match event:
            case Key("n"):
                self._adding = not self._adding and len(results) < MAX_TARGETS
            case Key("tab") if names:
                self._pick(names[(names.index(picked) + 1) % len(names) if picked else 0])
            case Key(digit) if digit in DIGITS and (digit in results or int(digit) <= len(names)):
                self._pick(digit if digit in results else names[int(digit) - 1])
            case Click(x, y):
                under = {name: result for name, result in results.items() if result.box.holds(x, y)}
                self._pick(_nearest(under, (x, y)))
            case Key("e" | "delete") if picked or len(names) == 1:
                change = Change(picked or names[0], None)
            case Drag(box):
                name = None if self._adding else picked or _nearest(results, box.centre)
                change = Change(name or self.corrections.unused_name(names), box)
                self._adding = False
        if change:
            self.corrections.set(number, *change)
        return change

    def _pick(self, name: str | None) -> None:
        self.picked, self._adding = name, False


def _nearest(results: Results, point: tuple[float, float]) -> str | None:
    return min(results, key=lambda name: math.dist(results[name].box.centre, point), default=None)
