"""The text formats of results. A file holds whole lines at every moment."""

import csv
import io
import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path

from siamfda.results import Result
from siamfda.video.base import Shot

Results = Mapping[str, Result]
STANDARD_OUTPUT = Path("-")
COLUMNS = ("frame", "time", "target", "x", "y", "w", "h", "score", "status")


class TextOutput(ABC):
    header = ""

    def __init__(self, path: Path) -> None:
        self.path = path
        own = path != STANDARD_OUTPUT
        self.file = io.FileIO(path if own else sys.stdout.fileno(), "w", closefd=own)
        self.pending = self.header

    @abstractmethod
    def lines(self, shot: Shot, results: Results) -> str: ...

    def write(self, shot: Shot, results: Results) -> None:
        # One system call a frame costs microseconds, and leaves nothing in a buffer to lose.
        content, self.pending = (self.pending + self.lines(shot, results)).encode(), ""
        written = 0
        try:
            while written < len(content):
                written += self.file.write(content[written:])
        except OSError as error:
            if written and self.file.seekable():
                self.file.truncate(self.file.tell() - written)
            error.filename = "standard output" if self.path == STANDARD_OUTPUT else str(self.path)
            raise

    def close(self) -> None:
        self.file.close()


def _rows(shot: Shot, results: Results) -> list[list[object]]:
    return [
        [
            *(shot.number, round(shot.time, 6), name),
            *(None if result.status == "lost" else round(value, 2) for value in result.box),
            *(round(result.score, 3), result.status),
        ]
        for name, result in results.items()
    ]


class Csv(TextOutput):
    header = ",".join(COLUMNS) + "\n"

    def lines(self, shot: Shot, results: Results) -> str:
        # A spreadsheet would run a name that starts like a formula.
        inert = {("'" + name if name[:1] in "=+-@\t\r" else name): result for name, result in results.items()}
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(_rows(shot, inert))
        return text.getvalue()


class JsonLines(TextOutput):
    def lines(self, shot: Shot, results: Results) -> str:
        return "".join(
            json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in _rows(shot, results)
        )


class BoxLines(TextOutput):
    """Line n is frame n of those read, so a dropped frame repeats the line before it."""

    previous: tuple[int, str] | None = None

    def lines(self, shot: Shot, results: Results) -> str:
        line = "nan,nan,nan,nan\n"
        for result in results.values():
            line = "{:.2f},{:.2f},{:.2f},{:.2f}\n".format(*result.box)
        number, before = self.previous or (shot.number, "")
        self.previous = (shot.number, line)
        return before * (shot.number - number - 1) + line


class Mot(TextOutput):
    """MOTChallenge: frames, identities and pixels all count from 1."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.identities: dict[str, int] = {}

    def lines(self, shot: Shot, results: Results) -> str:
        text = ""
        for name, result in results.items():
            identity = self.identities.setdefault(name, len(self.identities) + 1)
            x, y, w, h = result.box
            if result.status != "lost":
                box = f"{x + 1:.2f},{y + 1:.2f},{w:.2f},{h:.2f}"
                text += f"{shot.number + 1},{identity},{box},{result.score:.3f},-1,-1,-1\n"
        return text


TEXT_FORMATS: dict[str, Callable[[Path], TextOutput]] = {
    "mot.txt": Mot,
    "txt": BoxLines,
    "csv": Csv,
    "jsonl": JsonLines,
}
