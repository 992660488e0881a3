"""An output folder's memory of which source owns which name, and which jobs are finished."""

import hashlib
import json
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from siamfda._util.files import is_replaceable, rename_output, replacing
from siamfda.jobs.job import Job
from siamfda.jobs.outputs import format_of
from siamfda.jobs.playback import Outcome
from siamfda.video.folders import list_images

RECORDS = ".siamfda"
PARTIAL = ".partial"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


class Ledger:
    """`method` stands for the model and rules: results made with others are not finished ones."""

    def __init__(self, folder: Path, formats: list[str], method: str) -> None:
        self.folder, self.formats, self.method = folder, formats, method
        self.names: dict[str, str] = {}  # by source
        self.fingerprints: dict[str, str] = {}
        self.taken: set[str] = set()
        (folder / RECORDS).mkdir(parents=True, exist_ok=True)

    def _record(self, name: str) -> dict:
        try:
            return dict(json.loads((self.folder / RECORDS / f"{name}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write(self, job: Job, **facts: object) -> None:
        with replacing(self.folder / RECORDS / f"{self.names[job.source]}.json") as scratch:
            scratch.write_text(json.dumps({"source": self._owner(job), **facts}))

    def _owner(self, job: Job) -> str:
        return str(job.path.resolve()) if job.path and str(job) == job.source else str(job)

    def _name(self, job: Job) -> str:
        """The source's own name, with a suffix where that is another's."""
        if (
            job.path is None or not job.path.exists()
        ):  # a live source cannot be read twice, so each run keeps its own results
            stem = re.sub(r"[^\w-]+", "-", str(job).rpartition("@")[2].rpartition("://")[2]).strip("-")[:80]
            stem += datetime.now().strftime("-%Y%m%d-%H%M%S")
        else:
            stem = job.path.resolve().name if job.path.is_dir() else job.path.stem
            stem = re.sub(r"(?i)\.(mot|partial)\b", r"_\1", stem)[:200]  # these would read as an ending
        owner, name, tries = self._owner(job), stem, 0
        # Compared without case, as Windows and macOS compare names.
        while name.casefold() in self.taken or not self._is_free(name, owner):
            name, tries = f"{stem}-{_digest(owner + str(tries))[:6]}", tries + 1
        self.taken.add(name.casefold())
        return name

    def _is_free(self, name: str, owner: str) -> bool:
        record, paths = self._record(name), self._paths(name) + self._paths(name + PARTIAL)
        if record:
            return record.get("source") == owner and all(map(is_replaceable, paths))
        return not any(path.exists() for path in paths)

    def _paths(self, name: str) -> list[Path]:
        return [self.folder / f"{name}.{ending}" for ending in self.formats]

    def _fingerprint(self, job: Job) -> str:
        files = [path for path in job.inputs() if path.exists()]
        files += [image for path in files if path.is_dir() for image in list_images(path)]
        stamps = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.is_file()
        ]
        return _digest(repr((self.method, stamps, job.starts, job.start, job.end, job.rate, job.score_maps)))

    def assign(self, job: Job) -> Job | None:
        """The job with its outputs named, or None if it is finished already."""
        name = self.names[job.source] = self._name(job)
        fingerprint = self.fingerprints[job.source] = self._fingerprint(job)
        record, sizes = self._record(name), self._sizes(name)
        whole = len(sizes) == len(self.formats) and sizes.items() <= dict(record.get("sizes", {})).items()
        if whole and record.get("fingerprint") == fingerprint:
            return None
        self._write(job)
        return replace(job, outputs=tuple(self._paths(name + PARTIAL if job.path else name)))

    def finals(self, job: Job) -> list[Path]:
        return self._paths(self.names[job.source])

    def _sizes(self, name: str) -> dict[str, int]:
        return {format_of(path): path.stat().st_size for path in self._paths(name) if path.exists()}

    def settle(self, outcome: Outcome) -> None:
        """Give a finished job's results their final names."""
        job = outcome.job
        if outcome.finished:
            for partial, final in zip(job.outputs, self.finals(job), strict=True):
                rename_output(partial, final)
            self._write(
                job, fingerprint=self.fingerprints[job.source], sizes=self._sizes(self.names[job.source])
            )
