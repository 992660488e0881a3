"""The formats that grow by whole lines, and so can be read at any moment."""

import csv
import io
import json
import sys
from abc import abstractmethod
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from siamfda.labels.tables import spreadsheet_text
from siamfda.labels.writer import STANDARD_OUTPUT, LabelWriter, Results, VideoFacts

COLUMNS = ("frame", "time", "target", "x", "y", "w", "h", "score", "status")


def rows(
    number: int, time: float, results: Results, categories: Mapping[str, str] | None = None
) -> list[dict[str, Any]]:
    """A frame's rows of the CSV. Where any target has a class, every row ends with one."""
    table = []
    for name, result in results.items():
        box = (None,) * 4 if result.status == "lost" else (round(value, 2) for value in result.box)
        values = (number, round(time, 6), name, *box, round(result.score, 3), result.status)
        table.append(dict(zip(COLUMNS, values, strict=True)))
        if categories and any(categories.values()):
            table[-1]["class"] = categories.get(name, "")
    return table


class LineWriter(LabelWriter):
    def __init__(self, path: Path, video: VideoFacts) -> None:
        super().__init__(path, video)
        is_file = path != STANDARD_OUTPUT
        self._file = io.FileIO(path if is_file else sys.stdout.fileno(), "w", closefd=is_file)
        self._header = ""  # goes out with the first frame

    @abstractmethod
    def _lines(self, number: int, time: float, results: Results) -> str: ...

    def _write(self, number: int, time: float, results: Results, keyframes: Set[str]) -> None:
        # One system call a frame costs microseconds, and leaves nothing in a buffer to lose.
        content = (self._header + self._lines(number, time, results)).encode()
        self._header, written = "", 0
        try:
            while written < len(content):
                written += self._file.write(content[written:])
        except OSError:
            if written and self._file.seekable():
                self._file.truncate(self._file.tell() - written)
            raise

    def _close(self) -> None:
        self._file.close()


class CsvWriter(LineWriter):
    def __init__(self, path: Path, video: VideoFacts) -> None:
        super().__init__(path, video)
        self._header = ",".join(COLUMNS) + (",class\n" if self.classes else "\n")

    def _lines(self, number: int, time: float, results: Results) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row.values()]
            for row in rows(number, time, results, self.video.categories)
        )
        return text.getvalue()


class JsonLinesWriter(LineWriter):
    def _lines(self, number: int, time: float, results: Results) -> str:
        return "".join(json.dumps(row) + "\n" for row in rows(number, time, results, self.video.categories))


class BoxLinesWriter(LineWriter):
    """Line n is frame n of those read, so a dropped frame repeats the line before it."""

    _previous: tuple[int, str] | None = None

    def _lines(self, number: int, time: float, results: Results) -> str:
        line = "nan,nan,nan,nan\n"
        for result in results.values():
            line = "{:.2f},{:.2f},{:.2f},{:.2f}\n".format(*result.box)
        previous_number, previous_line = self._previous or (number, "")
        self._previous = (number, line)
        return previous_line * (number - previous_number - 1) + line


class MotWriter(LineWriter):
    """MOTChallenge: frames, identities and pixels all count from 1."""

    def _lines(self, number: int, time: float, results: Results) -> str:
        text = ""
        for name, result in results.items():
            identity = self.target_number(name) + 1
            if result.status == "lost":
                continue
            x, y, w, h = result.box
            # Its classes are numbers with fixed meanings, so a class in words cannot be written.
            category = self.video.categories.get(name, "")
            class_number = int(category) if category.isdecimal() else -1
            box, visibility = f"{x + 1:.2f},{y + 1:.2f},{w:.2f},{h:.2f}", int(result.found)
            text += f"{number + 1},{identity},{box},{result.score:.3f},{class_number},{visibility},-1\n"
        return text
