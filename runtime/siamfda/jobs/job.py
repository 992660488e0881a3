"""A job: one source, where its targets start, and where its results go."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from siamfda._util.files import real_path
from siamfda._util.secrets import source_name
from siamfda.errors import InputError
from siamfda.labels.starts import Start, read_jobs
from siamfda.labels.truth import truth_files
from siamfda.video.opening import DEFAULT_TIMEOUT, local_path
from siamfda.video.source import DEFAULT_RATE, END, START, Position
from siamfda.video.writer import VideoOptions


@dataclass(frozen=True, repr=False)  # a source may hold a password
class Job:
    source: str
    starts: tuple[Start, ...] = ()  # with none, `boxes_file` or else the ground truth gives them
    boxes_file: Path | None = None
    outputs: tuple[Path, ...] = ()
    start: Position = START
    end: Position = END
    rate: float = DEFAULT_RATE
    timeout: float = DEFAULT_TIMEOUT
    fill: bool = False
    smooth: bool = False
    show: bool = False
    video: VideoOptions = field(default_factory=VideoOptions)

    def __post_init__(self) -> None:
        if not (0 < self.rate < math.inf and 0 < self.timeout < math.inf):
            raise InputError("--fps and --timeout must be above zero")
        if self.fill and self.video.drawing.score_maps:
            raise InputError("a score map belongs to one pass, and --fill joins two; drop --score-map")

    def __str__(self) -> str:
        return source_name(self.source)

    @property
    def path(self) -> Path | None:
        return local_path(self.source)

    def is_missing(self) -> bool:
        """Whether it names a file that is not there, as a mistyped URL also does."""
        return self.path is not None and not os.path.exists(self.source)  # noqa: PTH110 (this never raises)

    def require_source(self) -> None:
        if self.is_missing():
            raise InputError(f"there is no video or folder at {str(self)!r}; check the path")

    def truths(self) -> list[Path]:
        return truth_files(self.path) if self.path and not self.is_missing() else []

    def inputs(self) -> list[Path]:
        source = None if self.is_missing() else self.path
        return [path for path in (source, self.boxes_file, *self.truths()) if path]


def jobs_from_table(path: Path, defaults: Job) -> list[Job]:
    """Rows with one source are the targets of one job. Relative paths start at the table's folder."""
    jobs = []
    for source, starts in read_jobs(path).items():
        if local_path(source):
            source = os.path.join(path.parent, source)  # noqa: PTH118 (Path would tidy a mistyped URL)
        job = replace(defaults, source=source)
        jobs.append(replace(job, starts=tuple(starts), boxes_file=None) if starts else job)
    return jobs


def distinct(jobs: Iterable[Job]) -> list[Job]:
    """The jobs, less any whose source was named before."""
    by_source: dict[object, Job] = {}
    for job in jobs:
        earlier = by_source.setdefault(real_path(job.path) if job.path else job.source, job)
        if (earlier.starts, earlier.boxes_file) != (job.starts, job.boxes_file):
            raise InputError(f"{job} is named twice, with different boxes; name it in one way and one place")
    return list(by_source.values())
