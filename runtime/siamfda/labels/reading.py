"""The one reader of label files. It serves starting boxes, tables of jobs and ground truth."""

import re
from collections import defaultdict
from pathlib import Path

from siamfda.errors import InputError
from siamfda.labels.entries import Entry, Labels
from siamfda.labels.lines import frame_entries, is_mot, mot_entries, read_lines
from siamfda.labels.tables import Table, csv_records, find_header, json_records
from siamfda.labels.text import read_text

HEADER_WORDS = 3  # a line with fewer column names than this is a title


def read_labels(path: Path, jobs: bool = False) -> Labels:
    """The content tells the format. With `jobs`, the file must be a table with a column of sources."""
    labels = _read(path, jobs)
    return labels if labels.line_a_frame else labels._replace(entries=_without_repeats(labels))


def _read(path: Path, jobs: bool) -> Labels:
    text = "" if path.suffix.lower() == ".zip" else read_text(path)
    if not jobs and (path.suffix.lower() == ".zip" or re.match(r"\s*<", text)):
        from siamfda.labels import cvat_reading

        return Labels(path, cvat_reading.read_entries(path, text or cvat_reading.zipped_text(path)))
    if is_json := bool(re.match(r"\s*\{", text)):
        header, records = json_records(path, text)
    elif (header := find_header(text)).known >= (1 if jobs else HEADER_WORDS) and "x3" not in header.words:
        header, records = csv_records(path, text, header)
    elif jobs:
        raise _no_sources(path)
    else:
        return _read_bare_numbers(path, text)

    table = Table(path, header)
    if jobs and "source" not in table.columns:
        raise _no_sources(path)
    if not jobs and not table.box_columns:
        raise InputError(f"{path} has no columns for a box; name them x, y, w, h or x1, y1, x2, y2")
    if not is_json and not any(header.words[4:]) and not table.columns:
        lines = read_lines(path, text, skipped=header.line)
        return Labels(path, frame_entries(path, text, lines, table.box_columns, table.box_indices), True)
    entries = table.entries(records)
    if "status" in table.columns:
        entries = _without_guesses(entries + _implied_ends(entries, at_gaps=False))
    return Labels(path, entries)


def _no_sources(path: Path) -> InputError:
    return InputError(f"{path} has no header with a column named source; add one as its first line")


def _read_bare_numbers(path: Path, text: str) -> Labels:
    lines = read_lines(path, text)
    if not is_mot(path, lines):
        return Labels(path, frame_entries(path, text, lines, None, []), line_a_frame=True)
    entries = mot_entries(path, lines)
    return Labels(path, _without_guesses(entries + _implied_ends(entries, at_gaps=True)))


def _without_guesses(entries: list[Entry]) -> list[Entry]:
    """The box of a target that cannot be seen is a guess, and shows something else."""
    return [entry for entry in entries if not entry.occluded]


def _implied_ends(entries: list[Entry], at_gaps: bool) -> list[Entry]:
    """A target that has a row in every frame is not there before its rows begin, nor after they stop.

    A row with no neighbour is a keyframe, and implies neither. Without `at_gaps`, only the last row ends it.
    """
    targets: dict[tuple[str, str], dict[int, Entry]] = defaultdict(dict)
    for entry in entries:
        if entry.frame is not None:
            targets[entry.source, entry.name][entry.frame] = entry
    last_of_file = max(map(max, targets.values()), default=0)
    ends = []
    for rows in targets.values():
        first = min(rows)
        frames = [0] if first > 0 and first + 1 in rows else []
        for frame in rows if at_gaps else [max(rows)]:
            if frame < last_of_file and frame - 1 in rows and frame + 1 not in rows:
                frames.append(frame + 1)
        ends += [rows[first]._replace(frame=frame, box=None, occluded=False) for frame in frames]
    return ends


def _without_repeats(labels: Labels) -> list[Entry]:
    """A repeated row counts once. Two different boxes for one target in one frame are refused."""
    kept: dict[object, Entry] = {}
    for entry in labels.entries:
        key = (entry.source, entry.frame, entry.name or entry.box)
        if kept.setdefault(key, entry).box != entry.box:
            frame = "its first frame" if entry.frame is None else f"frame {entry.frame}"
            raise InputError(f"{labels.place(entry)}: {entry.name} has two boxes in {frame}; keep one")
    return list(kept.values())
