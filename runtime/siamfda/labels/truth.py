"""Ground truth: finding the files that belong to a video, and reading each target's boxes."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siamfda._util.files import is_ours
from siamfda._util.folders import IMAGE_FOLDERS
from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.labels.entries import Entry
from siamfda.labels.reading import read_labels

TABLE_ENDINGS = (".cvat.xml", ".xml", ".csv", ".jsonl", ".mot.txt")
NO_BOX = (np.nan,) * 4


@dataclass(frozen=True, eq=False)
class Truth:
    """One target's labels. A frame with no row is unlabelled, unless the row before says "absent"."""

    name: str  # empty where the file holds one target and does not name it
    category: str
    frames: np.ndarray  # [n] rising frame numbers
    boxes: np.ndarray  # [n, 4] x, y, w, h in 0-based pixels; NaN where the target is absent
    occluded: np.ndarray  # [n]
    polygons: dict[int, tuple[float, ...]]  # by frame, where the file gives corners
    line_a_frame: bool  # it is from a file with no frame numbers

    @property
    def last_frame(self) -> int:
        return int(self.frames[-1])

    @property
    def present(self) -> np.ndarray:
        """[n] whether each row has a box."""
        return ~np.isnan(self.boxes[:, 0])

    def at(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of `frames`: its box or NaN, and whether the target is known to be absent."""
        rows = np.searchsorted(self.frames, frames, side="right") - 1
        boxes = np.where((self.frames[rows] == frames)[:, None], self.boxes[rows], np.nan)
        return boxes, (rows >= 0) & ~self.present[rows]

    def box_at(self, frame: int) -> Box | None:
        (box,), _ = self.at(np.array([frame]))
        return None if np.isnan(box[0]) else Box(*box.tolist())


def read_truth(path: Path) -> list[Truth]:
    """Every target that has a box, in order of first appearance in the file."""
    labels = read_labels(path)
    if len({entry.source for entry in labels.entries}) > 1:
        raise InputError(f"{path} has boxes for several sources; give each video its own file")
    offset = _first_labelled_frame(path) if labels.line_a_frame else 0
    targets: dict[str, dict[int, Entry]] = defaultdict(dict)
    for entry in labels.entries:
        if entry.frame is None:
            raise InputError(f"{labels.place(entry)}: there is no frame number; give one in a column, frame")
        if targets[entry.name].setdefault(entry.frame + offset, entry) is not entry:
            raise InputError(f"{labels.place(entry)}: frame {entry.frame} has two boxes; add a column, name")
    truths = [
        _truth(name, rows, labels.line_a_frame)
        for name, rows in targets.items()
        if any(row.box for row in rows.values())
    ]
    if not truths:
        raise InputError(f"{path} holds no box with a size; write x,y,w,h on its first line")
    return truths


def _truth(name: str, rows: dict[int, Entry], line_a_frame: bool) -> Truth:
    frames = sorted(rows)
    return Truth(
        name,
        next((row.category for row in rows.values() if row.category), ""),
        np.array(frames),
        np.array([rows[frame].box or NO_BOX for frame in frames]),
        np.array([rows[frame].occluded for frame in frames]),
        {frame: row.polygon for frame, row in rows.items() if row.polygon},
        line_a_frame,
    )


def truth_files(source: Path) -> list[Path]:
    """The box files that belong to a video or to a benchmark's folder. Our own results are not among them."""
    if not source.is_dir():
        path = source.with_suffix(".txt")
        return [path] if path != source and _holds_users_text(path) else []
    for folder in (source, source.absolute().parent) if source.name in IMAGE_FOLDERS else (source,):
        found = sorted([*folder.glob("groundtruth_rect*.txt"), *folder.glob("groundtruth.txt")])
        if found := list(filter(_holds_users_text, found)):
            return found
    return []


def _holds_users_text(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0 and not is_ours(path)  # OTB's Human4 has an empty one


def truth_table(source: Path, ours: bool = False) -> Path | None:
    """The table that is named after a video or a folder of images, if there is one.

    It is one that the user wrote or corrected or, with `ours`, one of our results as we wrote it.
    """
    source = Path(os.path.abspath(source))  # noqa: PTH100 (this gives "." a name, and follows no link)
    stem = source.name if source.is_dir() else source.stem
    paths = (source.parent / (stem + ending) for ending in TABLE_ENDINGS)
    found = [path for path in paths if path.is_file() and is_ours(path) == ours]
    if len(found) > 1 and not ours:
        raise InputError(f"both {found[0]} and {found[1]} may be the labels of {source}; move one away")
    return found[0] if found else None


def _first_labelled_frame(path: Path) -> int:
    """OTB's David has 770 images, and labels from the 300th."""
    folder = path.absolute().parent
    is_david = path.name == "groundtruth_rect.txt" and folder.name == "David"
    return 299 if is_david and all((folder / f"img/{n:04}.jpg").exists() for n in (1, 770)) else 0


def first_tracked_frame(path: Path) -> int:
    """Where a benchmark starts the tracker: frame 0, except in two of OTB's sequences."""
    is_tiger = path.name == "groundtruth_rect.txt" and path.absolute().parent.name == "Tiger1"
    return 5 if is_tiger else _first_labelled_frame(path)
