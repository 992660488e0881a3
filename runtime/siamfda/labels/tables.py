"""Small tables as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from siamfda.errors import InputError

MAX_TABLE_BYTES = 64 << 20
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_TABLE_BYTES + 1)
    if len(content) > MAX_TABLE_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_TABLE_BYTES >> 20} MB; check that it is the right file"
        )
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]
    grouping: str  # the mark that would group thousands in this file

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str, whole: bool = False) -> float:
        text = self[column].replace("\N{MINUS SIGN}", "-")
        if _MAYBE_THOUSANDS.fullmatch(text) and (whole or self.grouping in text):
            raise InputError(
                f"{self.place}: {column} {text} may be thousands or a fraction; write it ungrouped"
            )
        value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
        if not math.isfinite(value) or (whole and (value < 0 or value % 1)):
            raise InputError(
                f"{self.place}: {column} is {text!r}; give a {'whole number from 0' if whole else 'number'}"
            )
        return value


def _records(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; save it as CSV UTF-8") from None


def read_table(path: Path, required: Sequence[str], aliases: Mapping[str, str]) -> list[Row]:
    """The rows under the first line that names the `required` columns, in any order and case."""
    text = read_text(path)
    for delimiter in ",;\t":
        records = _records(path, text, delimiter)
        for _, cells in records:
            header = [aliases.get(cell.lower(), cell.lower()) for cell in cells]
            if set(required) <= set(header):
                return _rows(path, header, list(records), grouping="." if delimiter == ";" else ",")
    raise InputError(f"{path} has no header; its first line must name the columns {', '.join(required)}")


def _rows(path: Path, header: list[str], records: list[tuple[int, list[str]]], grouping: str) -> list[Row]:
    named = [column for column in header if column]
    if len(set(named)) < len(named):
        raise InputError(f"{path} has two columns for {max(named, key=named.count)}; remove one")
    rows = []
    for line, cells in records:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has; quote any with a separator"
            )
        rows.append(Row(f"{path}, line {line}", dict(zip(header, cells, strict=False)), grouping))
    return rows
