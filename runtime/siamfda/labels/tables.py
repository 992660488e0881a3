"""Tables with a header, as people and spreadsheets save them, and JSON lines with the same names."""

import csv
import io
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.labels.columns import BOX_COLUMNS, BOX_WORDS, KNOWN_WORDS, SYNONYMS, column_word
from siamfda.labels.entries import MAX_FRAME, Entry, fractions_error, is_fractions

DELIMITERS = ",;\t| "
HEADER_WITHIN = 100  # lines
FORMULA_START = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
Record = tuple[int, list[str]]  # a line's number, and its cells


class Header(NamedTuple):
    line: int
    words: list[str]
    delimiter: str

    @property
    def known(self) -> int:
        return len(KNOWN_WORDS.intersection(self.words))


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. `Table` takes the mark off again."""
    return f"'{text}" if FORMULA_START.match(text) else text


def find_header(text: str) -> Header:
    """The line, and the delimiter, that give the most column names that we know."""
    candidates = [Header(0, [], ",")]
    for number, line in enumerate(itertools.islice(io.StringIO(text), HEADER_WITHIN), 1):
        candidates += [
            Header(number, [column_word(cell) for cell in line[:10_000].split(delimiter)], delimiter)
            for delimiter in DELIMITERS
        ]
    return max(candidates, key=lambda header: header.known)


def csv_records(path: Path, text: str, header: Header) -> tuple[Header, Iterator[Record]]:
    """The header with its quotes understood, and the rows under it that are not blank."""

    def records() -> Iterator[Record]:
        lines = itertools.islice(io.StringIO(text), header.line - 1, None)
        reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
        try:
            for record in reader:
                if any(cells := [cell.strip() for cell in record]):
                    yield header.line - 1 + reader.line_num, cells
        except csv.Error as error:
            line = header.line - 1 + reader.line_num
            raise InputError(f"{path}, line {line}: {error}; save it as CSV UTF-8") from None

    rows = records()
    return header._replace(words=[column_word(cell) for cell in next(rows)[1]]), rows


def json_records(path: Path, text: str) -> tuple[Header, Iterator[Record]]:
    """JSON lines as a table, whose header is the first line's keys."""

    def objects() -> Iterator[tuple[int, dict[str, object]]]:
        for number, line in enumerate(io.StringIO(text), 1):
            try:
                if line.strip():
                    yield number, dict(json.loads(line).items())
            except (ValueError, AttributeError, RecursionError):
                raise InputError(
                    f"{path}, line {number} is not one JSON object; give CSV, JSON lines, MOT or CVAT's XML"
                ) from None

    keys = list(next(objects())[1])
    rows = (
        (number, ["" if row.get(key) is None else str(row[key]) for key in keys]) for number, row in objects()
    )
    return Header(1, [column_word(key) for key in keys], ","), rows


class Table:
    """Turns the rows under a header into entries."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.words = path, header.words
        self.grouping = "." if header.delimiter == ";" else ","  # the mark that would group thousands
        self.columns = {
            column: self._index(word)
            for column, synonyms in SYNONYMS.items()
            for word in reversed(synonyms)
            if word in self.words
        }
        self.box_columns = next((one for one in BOX_COLUMNS if set(one.names) <= set(self.words)), None)
        self.box_indices = [self._index(word) for word in self.box_columns.names] if self.box_columns else []
        if self.box_columns is None and (some := [word for word in self.words if word in BOX_WORDS]):
            raise InputError(
                f"{path}: the columns {', '.join(some)} make no box; name them x, y, w, h or x1, y1, x2, y2"
            )
        if self.box_columns and "frame" not in self.columns:
            for word in self.words:
                if re.match("fra?m|time|start", word):
                    raise InputError(
                        f"{path} has a column {word}, and none named frame; give frame numbers from 0 in one"
                    )

    def _index(self, word: str) -> int:
        if self.words.count(word) > 1:
            raise InputError(f"{self.path} has two columns for {word}; remove one")
        return self.words.index(word)

    def entries(self, records: Iterable[Record]) -> list[Entry]:
        entries = []
        for line, cells in records:
            if cells[0].startswith("#") and not any(cells[1:]):
                continue
            try:
                entries.append(self._entry(line, cells))
            except ValueError as error:
                raise InputError(f"{self.path}, line {line}: {error}") from None
            if (box := entries[-1].box) and is_fractions(box):
                raise fractions_error(f"{self.path}, line {line}")
        return entries

    def _entry(self, line: int, cells: list[str]) -> Entry:
        if any(cells[len(self.words) :]):
            raise ValueError("more cells than the header has; quote any with a separator")
        cells += [""] * (len(self.words) - len(cells))
        named = {column: cells[index] for column, index in self.columns.items()}
        return Entry(
            line,
            self._frame(named.get("frame", "")),
            _plain_text(named.get("name", "")),
            self._box([cells[index] for index in self.box_indices]),
            _plain_text(named.get("class", "")),
            named.get("source", ""),
            occluded=named.get("status", "").lower() == "occluded",
        )

    def _frame(self, text: str) -> int | None:
        if not text:
            return None
        first = self.box_columns.origin if self.box_columns else 0
        value = _number("frame", text, grouping=".,")
        if not first <= value <= MAX_FRAME or value % 1:
            raise ValueError(f"frame is {text!r}; give a whole number from {first} to {MAX_FRAME}")
        return int(value) - first

    def _box(self, cells: Sequence[str]) -> Box | None:
        if self.box_columns is None or all(cell.lower() in ("", "nan") for cell in cells):
            return None
        names = self.box_columns.names
        values = [_number(name, cell, self.grouping) for name, cell in zip(names, cells, strict=True)]
        if not any(values):
            return None
        box = Box(*self.box_columns.box_values(values))
        if box.w <= 0 or box.h <= 0:
            raise ValueError(f"the box has no size; check {names[2]} and {names[3]}, or leave the box empty")
        return box


def _plain_text(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell)  # an accent may be typed in two ways
    return cell[1:] if cell.startswith("'") and FORMULA_START.match(cell) else cell


def _number(column: str, text: str, grouping: str) -> float:
    text = text.replace("\N{MINUS SIGN}", "-")
    if MAYBE_THOUSANDS.fullmatch(text) and text[-4] in grouping:
        raise ValueError(f"{column} {text} may be thousands or a fraction; write it ungrouped")
    if not (_NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", ".")))):
        raise ValueError(f"{column} is {text!r}; give a number")
    return value
