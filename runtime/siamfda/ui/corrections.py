"""The starting boxes of a job as the user changes them, saved as a box table after every change."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from siamfda._util.messages import describe
from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.labels.starts import Start, write_starts


def numbered_paths(stem: Path, ending: str) -> Iterator[Path]:
    yield Path(f"{stem}{ending}")
    yield from (Path(f"{stem}{number}{ending}") for number in itertools.count(2))


class Corrections:
    """The table gets a name that no file has, nor any of `reserved`, so earlier work is never replaced."""

    def __init__(self, starts: Iterable[Start], stem: Path, reserved: Iterable[Path] = ()) -> None:
        self.starts = list(starts)
        self._stem, self._reserved = stem, {path.absolute() for path in reserved}
        self._path: Path | None = None
        self._history: list[tuple[int, list[Start]]] = []  # each change's frame, and the starts before it
        self.note = ""  # where they were saved, or why not

    def unused_name(self, others: Iterable[str] = ()) -> str:
        taken = {*others, *(start.name for start in self.starts)}
        return next(name for name in map(str, itertools.count(1)) if name not in taken)

    def include(self, frame: int, boxes: Mapping[str, Box]) -> None:
        """Start the targets that the table does not have yet. This is no change of the user's."""
        known = {start.name for start in self.starts}
        self.starts += [Start(frame, name, box) for name, box in boxes.items() if name not in known]

    def set(self, frame: int, name: str, box: Box | None) -> None:
        """Give a target a box on a frame or, with None, end it there."""
        self._history.append((frame, self.starts))
        own = [start for start in self.starts if start.name == name]
        category = next((start.category for start in own if start.category), "")
        others = [start for start in self.starts if (start.frame, start.name) != (frame, name)]
        self.starts = [*others, Start(frame, name, box, category)]
        if not any(start.box for start in self.starts if start.name == name):
            self.starts = [start for start in self.starts if start.name != name]
        self._save()

    def undo(self) -> int | None:
        """Take back the latest change, and return its frame."""
        if not self._history:
            return None
        frame, self.starts = self._history.pop()
        self._save()
        return frame

    def _save(self) -> None:
        try:
            self._path = self._path or next(
                path
                for path in numbered_paths(self._stem, ".csv")
                if not path.exists() and path.absolute() not in self._reserved
            )
            write_starts(self._path, self.starts)
            self.note = f"the corrections are saved in {self._path}"
        except (OSError, InputError) as error:
            # They still take effect, and the next change tries a new file.
            self.note, self._path = f"the corrections could not be saved ({describe(error)})", None
