"""Files of bare numbers: a box or a polygon for each frame, or MOTChallenge's rows."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.labels.columns import BoxColumns
from siamfda.labels.entries import MAX_FRAME, Entry, fractions_error, is_fractions, region_box
from siamfda.labels.tables import MAYBE_THOUSANDS

MOT_FIELDS = range(6, 11)  # frame, identity, box; then perhaps confidence, class, visibility and one more
_BLANK_ROW = re.compile(r'[ "]*([,;\t][ "]*){3,}')
_PAIRS = re.compile(r"(-?\d+,\d+ +){3}-?\d+,\d+")


class Line(NamedTuple):
    number: int
    values: list[float]  # none for a row of empty cells


def parse_numbers(line: str) -> list[float]:
    """Numbers parted by commas, semicolons, tabs or spaces. Beside semicolons or tabs, a comma is decimal."""
    line = line.replace('"', "").replace("\N{MINUS SIGN}", "-").strip(" \t,;()[]\N{NO-BREAK SPACE}")
    if "_" in line or _PAIRS.fullmatch(line):  # the pairs may be four decimal numbers, or four corners
        raise ValueError(line)
    cells = re.split(r"\s*[;\t]\s*", line)
    if len(cells) >= 4:
        return [float(cell.rstrip(",").replace(",", ".")) for cell in cells]
    return [float(cell) for cell in re.split(r"\s*[,;]\s*|\s+", line)]


def _is_title(line: str) -> bool:
    """It starts with a word, and is no box with one bad cell: to pass over that would shift every frame."""
    numbers = [cell for cell in re.split(r'[\s,;"]+', line) if re.fullmatch(r"(?i)-?[\d.]+|nan|inf", cell)]
    return len(numbers) < 3 and bool(re.match(r"\W*[^\W\d]", line))


def read_lines(path: Path, text: str, skipped: int = 0) -> list[Line]:
    """The lines of numbers after the first `skipped` lines. Titles and comments are passed over."""
    lines: list[Line] = []
    started = titled = False
    for number, line in enumerate(text.split("\n")[skipped:], skipped + 1):
        if _BLANK_ROW.fullmatch(line):
            lines.append(Line(number, []))
        elif not started and _is_title(line):
            lines.clear()
            titled = True
        elif line.strip() and not re.match(r"\s*#(\s|$)", line):
            started = True
            try:
                lines.append(Line(number, parse_numbers(line)))
            except ValueError:
                raise InputError(
                    f"{path}, line {number}: {line[:60]!r} is not a box; write x,y,w,h, "
                    "or name the columns in a first line"
                ) from None
    if not started:
        raise InputError(f"{path} holds no box; write x,y,w,h on its first line")
    if titled and not lines[0].values:
        raise _empty_line_error(path, lines[0].number)
    _refuse_thousands(path, text, lines)
    return lines


def _refuse_thousands(path: Path, text: str, lines: list[Line]) -> None:
    """Where numbers between semicolons or tabs hold both points and commas, one mark groups thousands."""
    if not (re.search(r"[;\t]", text) and re.search(r"\d,\d", text) and re.search(r"\d\.\d", text)):
        return
    rows = text.split("\n")
    cells = {line.number: re.split(r'[\s"]*[;\t][\s"]*', rows[line.number - 1].strip(' "')) for line in lines}
    for number, row in cells.items():
        for cell in filter(MAYBE_THOUSANDS.fullmatch, row):
            raise InputError(
                f"{path}, line {number}: {cell} may be thousands or a fraction; write it ungrouped"
            )


def is_mot(path: Path, lines: list[Line]) -> bool:
    """Eight or ten numbers may be a polygon too, but its corners would not all look like a confidence."""
    rows = [line.values for line in lines if line.values]
    if not all(len(row) in MOT_FIELDS for row in rows):
        return False
    if path.name.lower().endswith(".mot.txt"):
        return True
    if len(rows[0]) == 6:
        return path.name == "gt.txt"
    return len(rows[0]) % 2 == 1 or all(
        row[0] >= 1 and row[0] % 1 == row[1] % 1 == 0 and (row[-1] == -1 or abs(row[6]) <= 1)
        for row in rows
        if len(row) > 6
    )


def mot_entries(path: Path, lines: list[Line]) -> list[Entry]:
    """Frames and pixels count from 1 there."""
    entries = []
    for number, values in lines:
        if not values:
            continue
        frame, identity, x, y, w, h, *rest = values
        confidence, category, visibility = (*rest, -1, -1, -1)[:3]
        if not (1 <= frame <= MAX_FRAME and identity >= 0 and frame % 1 == identity % 1 == 0):
            raise InputError(
                f"{path}, line {number}: a MOT row starts with a frame from 1 and a target's number; "
                "for another layout, name the columns in a first line"
            )
        if (box := region_box((x - 1, y - 1, w, h))) and is_fractions(Box(x, y, w, h)):
            raise fractions_error(f"{path}, line {number}")
        if len(values) == 9 and confidence == 0:  # the mark of ground truth that is to be ignored
            continue
        has_class = category >= 0 and (len(values) < 10 or values[9] == -1)  # else they are world coordinates
        name, class_name = f"{identity:.0f}", f"{category:.0f}" if has_class else ""
        entries.append(Entry(number, int(frame) - 1, name, box, class_name, occluded=visibility == 0))
    return entries


def frame_entries(
    path: Path, text: str, lines: list[Line], columns: BoxColumns | None, indices: list[int]
) -> list[Entry]:
    """An entry for each line. `columns` are those of the file's header, and `indices` their places."""
    _refuse_stray_empty_lines(path, text, lines)
    origin = truth_origin(path)
    entries = []
    for frame, (number, values) in enumerate(lines):
        polygon = len(values) >= 8 and len(values) % 2 == 0 and columns is None
        if len(values) not in (0, 4) and not polygon:
            raise InputError(
                f"{path}, line {number}: {len(values)} numbers are not a box; write x,y,w,h, "
                "or name the columns in a first line"
            )
        if values and columns:
            values = list(columns.box_values([values[index] for index in indices]))
        box = region_box(values) if values else None
        if box and origin:
            box = box._replace(x=box.x - origin, y=box.y - origin)
        entries.append(Entry(number, frame, "", box, polygon=tuple(values) if polygon else ()))
    # Benchmarks write 1,1,1,1 for an absent target now and then, so one such line proves nothing.
    boxed = [(entry.line, entry.box) for entry in entries if entry.box]
    if boxed and all(is_fractions(box) for _, box in boxed):
        raise fractions_error(f"{path}, line {boxed[0][0]}")
    return entries


def _refuse_stray_empty_lines(path: Path, text: str, lines: list[Line]) -> None:
    """An empty line may be an absent target or mere spacing, and a wrong guess shifts every later frame."""
    rows = text.split("\n")
    empty = [
        next((number for number in range(line.number + 1, after.number) if not rows[number - 1].strip()), 0)
        for line, after in itertools.pairwise(lines)
    ]
    if any(empty) and not all(empty):  # where every line is followed by one, they are spacing
        raise _empty_line_error(path, next(filter(None, empty)))


def _empty_line_error(path: Path, number: int) -> InputError:
    return InputError(
        f"{path}, line {number} is empty; delete it, or write nan,nan,nan,nan if the target is absent there"
    )


def truth_origin(path: Path) -> int:
    """OTB counts pixels from 1."""
    return int(path.name.startswith("groundtruth_rect"))
