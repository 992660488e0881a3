"""A job: one source, where its targets start, and where its results go."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from siamfda._util.files import is_ours
from siamfda._util.secrets import source_name
from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.labels.boxfiles import (
    COLUMN_ALIASES,
    Start,
    labelled_range,
    read_boxes,
    read_starts,
    row_box,
    truth_files,
)
from siamfda.labels.tables import read_table
from siamfda.video.base import DEFAULT_RATE
from siamfda.video.opening import DEFAULT_TIMEOUT, local_path
from siamfda.video.reader import END, START, Position


@dataclass(frozen=True, repr=False)  # a source may hold a password
class Job:
    source: str
    starts: tuple[Start, ...] = ()  # with none, the ground truth gives them
    boxes_file: Path | None = None
    outputs: tuple[Path, ...] = ()
    start: Position = START
    end: Position = END
    rate: float = DEFAULT_RATE
    timeout: float = DEFAULT_TIMEOUT
    score_maps: bool = False

    def __str__(self) -> str:
        return source_name(self.source)

    @property
    def path(self) -> Path | None:
        return local_path(self.source)

    def truths(self) -> list[Path]:
        found = truth_files(self.path) if self.path and self.path.exists() else []
        return [path for path in found if not is_ours(path)]

    def inputs(self) -> list[Path]:
        return [path for path in (self.path, self.boxes_file, *self.truths()) if path]

    def planned_starts(self) -> list[Start]:
        return [*self.starts, *(read_starts(self.boxes_file) if self.boxes_file else [])]


def starts_from_truth(truths: list[Path], frame: int) -> list[Start]:
    starts = []
    for name, path in enumerate(truths, 1):
        line = frame - labelled_range(path)[0]
        boxes = read_boxes(path, limit=max(line, 0) + 1)
        if not 0 <= line < len(boxes) or np.isnan(boxes[line]).any():
            raise InputError(
                f"{path} has no box with a size for frame {frame}; give --box, or another --start"
            )
        starts.append(Start(frame, str(name), Box(*boxes[line].tolist())))
    return starts


def read_jobs(path: Path, defaults: Job) -> list[Job]:
    """Rows with one source are the targets of one job. Relative paths start at the table's folder."""
    starts: dict[str, list[Start]] = {}
    for row in read_table(path, ("source",), COLUMN_ALIASES | {"video": "source", "path": "source"}):
        source = row["source"]
        if not source:
            raise InputError(f"{row.place}: the source is empty; give a video, a folder or a URL")
        if local_path(source):
            source = str((path.parent / source).resolve())
        targets = starts.setdefault(source, [])
        if box := row_box(row):
            frame = int(row.number("frame", whole=True)) if row["frame"] else None
            targets.append(Start(frame, row["name"] or str(len(targets) + 1), box))
    if not starts:
        raise InputError(f"{path} lists no job; add a row with a source")
    return [
        replace(defaults, source=source, starts=tuple(own) or defaults.starts)
        for source, own in starts.items()
    ]


def distinct(jobs: Iterable[Job]) -> list[Job]:
    """The jobs, less any whose source was named before."""
    by_source: dict[object, Job] = {}
    for job in jobs:
        by_source.setdefault(job.path.resolve() if job.path else job.source, job)
    return list(by_source.values())
