"""A job: one source, where its targets start, and where its results go."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from siamfda._util.secrets import source_name
from siamfda.labels import starts as tables
from siamfda.labels.starts import Start, read_starts
from siamfda.labels.truth import truth_files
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
        return truth_files(self.path) if self.path and self.path.exists() else []

    def inputs(self) -> list[Path]:
        return [path for path in (self.path, self.boxes_file, *self.truths()) if path]

    def planned_starts(self) -> list[Start]:
        return [*self.starts, *(read_starts(self.boxes_file) if self.boxes_file else [])]


def read_jobs(path: Path, defaults: Job) -> list[Job]:
    """Rows with one source are the targets of one job. Relative paths start at the table's folder."""
    starts: dict[str, list[Start]] = {}
    for source, own in tables.read_jobs(path).items():
        starts.setdefault(str((path.parent / source).resolve()) if local_path(source) else source, []).extend(
            own
        )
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
