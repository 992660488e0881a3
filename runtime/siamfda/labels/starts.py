"""Starting boxes: where targets start, are corrected and end."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfda._util.files import is_ours, replacing_output
from siamfda.boxes import Box, overlaps
from siamfda.errors import InputError
from siamfda.labels.entries import Entry, Labels, fractions_error, is_fractions
from siamfda.labels.lines import parse_numbers
from siamfda.labels.reading import read_labels
from siamfda.labels.tables import spreadsheet_text
from siamfda.labels.truth import read_truth


class Start(NamedTuple):
    frame: int | None  # None for the first that is read
    name: str
    box: Box | None  # None ends the target
    category: str = ""  # the table's class


def _turn(start: Start | Entry) -> int:
    return -1 if start.frame is None else start.frame


def parse_box(text: str) -> Box:
    try:
        box = Box(*parse_numbers(text))
    except (TypeError, ValueError):
        raise InputError(f"cannot read the box {text!r}; give four numbers, X,Y,W,H") from None
    if is_fractions(box) and box.w > 0 and box.h > 0:
        raise fractions_error(text.strip())
    return box


def read_starts(path: Path, frame_count: int | None = None) -> list[Start]:
    """The starts of one video, in frame order. `frame_count` is the video's, where it is known."""
    labels = read_labels(path)
    entries = labels.entries
    if not any(entry.box for entry in entries):
        raise InputError(f"{path} holds no box; add a row of frame, name, x, y, w, h")
    if len({entry.source for entry in entries}) > 1:
        raise InputError(f"{path} has boxes for several sources; pass it as --jobs, or split it")
    if labels.line_a_frame:
        _require_one_track(labels, frame_count)
        frame = None if len(entries) == 1 else entries[0].frame
        entries = [entry._replace(name="1") for entry in (entries[0]._replace(frame=frame), *entries[1:])]
    several_frames = len({entry.frame for entry in entries}) > 1
    needs_names = several_frames or any(entry.name for entry in entries)
    for entry in entries:
        if several_frames and entry.frame is None:
            raise InputError(f"{labels.place(entry)}: the frame is empty; give its number, from 0")
        if needs_names and not entry.name:
            raise InputError(f"{labels.place(entry)}: the name is empty; name the target in a column, name")
    return _starts(labels, entries)


def _require_one_track(labels: Labels, frame_count: int | None) -> None:
    """Lines without frame numbers are one target's frames from 0. Refuse those that may be something else."""
    path, boxes = labels.path, np.array([entry.box for entry in labels.entries if entry.box])
    if len(boxes) > 1 and np.median(overlaps(boxes[1:], boxes[:-1])) == 0:
        raise InputError(
            f"{path} may hold several targets, or one target's frames; say which with the columns "
            "frame, name, x, y, w, h"
        )
    if frame_count not in (None, len(labels.entries)) and is_ours(path):
        raise InputError(
            f"{path} is the result for a part of the video, and does not say which; use a .csv result"
        )


def read_jobs(path: Path) -> dict[str, list[Start]]:
    """Each source, as typed, with its starts in frame order. A source may have none."""
    labels = read_labels(path, jobs=True)
    by_source: dict[str, list[Entry]] = {}
    for entry in labels.entries:
        if not entry.source:
            raise InputError(f"{labels.place(entry)}: the source is empty; give a video, a folder or a URL")
        entries = by_source.setdefault(entry.source, [])
        if entry.box or entry.frame is not None:
            entries.append(entry)
    if not by_source:
        raise InputError(f"{path} lists no job; add a row with a source")
    return {source: _starts(labels, entries) for source, entries in by_source.items()}


def _starts(labels: Labels, entries: Sequence[Entry]) -> list[Start]:
    """A box with no name is a target of its own. Of successive rows that end a target, the first is kept.

    An end before a target's first box says that it is not there yet, and stops a pass that runs backward.
    """
    started = {entry.name for entry in entries if entry.box and entry.name}
    classes = {entry.name: entry.category for entry in reversed(entries) if entry.category}
    numbers = (str(number) for number in range(1, 2 * len(entries) + 1) if str(number) not in started)
    starts, ended = [], set[str]()
    for entry in sorted(entries, key=_turn):
        if entry.box is None and entry.name not in started:
            raise InputError(
                f"{labels.place(entry)}: this row has no box, and no row starts a target named "
                f"{entry.name!r} for it to end; give a box, or check the name"
            )
        name, category = (entry.name, classes.get(entry.name, "")) if entry.name else ("", entry.category)
        if entry.box and entry.keyframe:
            starts.append(Start(entry.frame, name or next(numbers), entry.box, category))
            ended.discard(name)
        elif entry.box is None and name not in ended:
            starts.append(Start(entry.frame, name, None, category))
            ended.add(name)
    return starts


def starts_needed_from(starts: Iterable[Start], frame: int) -> list[Start]:
    """What decides the results from `frame` on: each target's last box up to there, and all later starts."""
    ordered = sorted(starts, key=_turn)
    latest = {start.name: start for start in ordered if start.frame is not None and start.frame <= frame}
    return [
        start
        for start in ordered
        if start.frame is None or start.frame > frame or (start is latest[start.name] and start.box)
    ]


def starts_from_truth(paths: Sequence[Path], frame: int) -> list[Start]:
    """Each target's true box in `frame`. Targets without a name are numbered."""
    starts: list[Start] = []
    for path in paths:
        truths, count = read_truth(path), len(starts)
        for truth in truths:
            if box := truth.box_at(frame):
                starts.append(Start(frame, truth.name or str(len(starts) + 1), box, truth.category))
        if len(starts) == count:
            last = max(truth.last_frame for truth in truths)
            cause = f"ends at frame {last}, before" if last < frame else "has no box with a size for"
            raise InputError(f"{path} {cause} frame {frame}; give --box, or another --start")
    return starts


def write_starts(path: Path, starts: Iterable[Start]) -> None:
    """A table that `read_starts` reads back."""
    ordered = sorted(starts, key=_turn)
    columns = 7 if any(start.category for start in ordered) else 6
    with replacing_output(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(("frame", "name", "x", "y", "w", "h", "class")[:columns])
        for frame, name, box, category in ordered:
            cells = [round(value, 2) for value in box] if box else [""] * 4
            table.writerow([frame, spreadsheet_text(name), *cells, spreadsheet_text(category)][:columns])
