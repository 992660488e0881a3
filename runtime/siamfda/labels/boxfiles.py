"""Files of boxes: ground truth with a line a frame, and tables of starting boxes."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfda._util.folders import IMAGE_FOLDERS
from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.labels.tables import Row, read_table, read_text

COLUMN_ALIASES = {"target": "name", "id": "name", "width": "w", "height": "h", "left": "x", "top": "y"}


class Start(NamedTuple):
    frame: int | None  # None for the first that is read
    name: str
    box: Box | None  # None ends the target


def parse_numbers(line: str) -> list[float]:
    """Numbers parted by commas, semicolons, tabs or spaces. Beside semicolons or tabs, a comma is decimal."""
    line = line.replace('"', "").strip(" \t,;()[]\N{NO-BREAK SPACE}")
    cells = re.split(r"\s*[;\t]\s*", line)
    if len(cells) in (4, 8):
        return [float(cell.rstrip(",").replace(",", ".")) for cell in cells]
    return [float(cell) for cell in re.split(r"\s*[,;]\s*|\s+", line)]


def _is_title(line: str) -> bool:
    """It starts with a word, and is no box with one bad cell: to pass over that would shift every frame."""
    numbers = [cell for cell in re.split(r'[\s,;"]+', line) if re.fullmatch(r"(?i)-?[\d.]+|nan|inf", cell)]
    return len(numbers) < 3 and bool(re.match(r"\W*[^\W\d]", line))


def read_regions(path: Path) -> Iterator[list[float]]:
    """Each frame's numbers: four for a box, or more for a polygon. Titles and empty lines are passed over."""
    started = False
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not re.search(r"\w", line) or (not started and _is_title(line)):
            continue
        started = True
        try:
            values = parse_numbers(line)
            if len(values) < 4 or len(values) % 2:
                raise ValueError
        except ValueError:
            raise InputError(f"{path}, line {number}: {line[:60]!r} is not a box; write x,y,w,h") from None
        yield values
    if not started:
        raise InputError(f"{path} holds no box; write x,y,w,h on its first line")


def region_box(values: list[float] | np.ndarray) -> np.ndarray:
    """x, y, w, h; NaN where the target is absent. A polygon gives the upright box of its centre and area."""
    box = np.array(values[:4])
    with np.errstate(all="ignore"):
        if len(values) > 4:
            x, y = np.reshape(values, (-1, 2)).T
            area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
            size = np.array([np.ptp(x), np.ptp(y)])
            size *= np.sqrt(area / size.prod())
            box = np.concatenate([(x.mean(), y.mean()) - size / 2, size])
    return box if np.isfinite(box).all() and box[2:].min() > 0 else np.full(4, np.nan)


def truth_origin(path: Path) -> int:
    """OTB counts pixels from 1."""
    return int(path.name.startswith("groundtruth_rect"))


def read_boxes(path: Path, limit: int | None = None) -> np.ndarray:
    """[frames, 4], 0-based."""
    boxes = np.array([region_box(values) for values in itertools.islice(read_regions(path), limit)])
    return boxes - truth_origin(path) * np.array([1, 1, 0, 0])


def truth_files(source: Path) -> list[Path]:
    """The ground truth that belongs to a video or a folder: one file a target."""
    if not source.is_dir():
        return [path for path in [source.with_suffix(".txt")] if path.is_file() and path != source]
    for folder in (source, source.absolute().parent) if source.name in IMAGE_FOLDERS else (source,):
        found = sorted([*folder.glob("groundtruth_rect*.txt"), *folder.glob("groundtruth.txt")])
        if found := [path for path in found if path.stat().st_size]:  # OTB's Human4 has an empty one
            return found
    return []


def labelled_range(truth: Path) -> tuple[int, int]:
    """The frame of the truth's first line, and the frame where tracking starts. Two of OTB's start late."""
    folder = truth.absolute().parent
    if truth.name == "groundtruth_rect.txt":
        if (
            folder.name == "David"
            and (folder / "img/0001.jpg").exists()
            and (folder / "img/0770.jpg").exists()
        ):
            return 299, 299
        if folder.name == "Tiger1":
            return 0, 5
    return 0, 0


def row_box(row: Row) -> Box | None:
    if not any(row[column] for column in "xywh"):
        return None
    return Box(*(row.number(column) for column in "xywh"))


def read_starts(path: Path) -> list[Start]:
    starts: dict[tuple[int, str], Start] = {}
    for row in read_table(path, ("frame", "name", "x", "y", "w", "h"), COLUMN_ALIASES):
        frame, name = int(row.number("frame", whole=True)), row["name"]
        if not name:
            raise InputError(f"{row.place}: the name is empty; name the target")
        start = Start(frame, name, row_box(row))
        if starts.setdefault((frame, name), start) != start:
            raise InputError(f"{row.place}: {name} has two boxes in frame {frame}; keep one")
    if not any(start.box for start in starts.values()):
        raise InputError(f"{path} holds no box; add a row of frame, name, x, y, w, h")
    return [starts[key] for key in sorted(starts, key=lambda key: key[0])]
