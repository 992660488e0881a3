"""A batch's output folder, and its records of which source owns which name and which jobs are finished."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from siamfda._util.files import RECORDS_FOLDER, is_replaceable, real_path, rename_output, replacing
from siamfda.errors import InputError
from siamfda.jobs.job import Job
from siamfda.jobs.outputs import format_of
from siamfda.video.folders import list_images

PARTIAL = ".partial"
MAX_NAME_BYTES = 200  # leaves room for a suffix and an ending in a file name's 255


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _owner(job: Job) -> str:
    return str(real_path(job.path)) if job.path else str(job)


def _plain_name(job: Job) -> str:
    if job.path is None:  # a live source cannot be read twice, so each run keeps its own results
        address = re.sub(r"[^\w-]+", "-", str(job).rpartition("@")[2].rpartition("://")[2]).strip("-")
        return (address[:80] or "stream") + datetime.now().strftime("-%Y%m%d-%H%M%S")
    stem = real_path(job.path).name if job.path.is_dir() else job.path.stem
    stem = re.sub(r"(?i)\.(mot|partial)\b", r"_\1", stem)  # these would read as an ending
    return stem.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")


class ResultFolder:
    """Several batches may share a folder. Each holds a lock while it runs, and signs its names."""

    def __init__(self, folder: Path, formats: list[str], method: str) -> None:
        """`method` stands for the model and the rules: results made with others are not finished ones."""
        self._folder, self._formats, self._method = real_path(folder), formats, method
        self._records = self._folder / RECORDS_FOLDER
        self._batch = uuid.uuid4().hex
        self._names: dict[str, str] = {}  # by source
        self._fingerprints: dict[str, str] = {}
        self._taken: set[str] = set()

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._records.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self._lock_path(self._batch)):
                yield
        finally:
            self._lock_path(self._batch).unlink(missing_ok=True)

    def _lock_path(self, batch: str) -> Path:
        return self._records / f"{_digest(batch)[:16]}.lock"

    def _is_in_use(self, record: dict[str, Any]) -> bool:
        """Whether the batch that signed the record still runs."""
        path = self._lock_path(str(record.get("batch")))
        if not path.exists():
            return False
        try:
            with FileLock(path, timeout=0):
                return False
        except Timeout:
            return True

    def _record(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self._records / f"{name}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write_record(self, job: Job, **facts: object) -> None:
        with replacing(self._records / f"{self._names[job.source]}.json") as scratch:
            scratch.write_text(json.dumps({"source": _owner(job), **facts}))

    def _paths(self, name: str) -> list[Path]:
        return [self._folder / f"{name}.{ending}" for ending in self._formats]

    def _sizes(self, name: str) -> dict[str, int]:
        return {format_of(path): path.stat().st_size for path in self._paths(name) if path.exists()}

    def _fingerprint(self, job: Job) -> str:
        files = [path for path in job.inputs() if path.exists()]
        files += [image for path in files if path.is_dir() for image in list_images(path)]
        stamps = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.is_file()
        ]
        options = (job.starts, job.start, job.end, job.rate, job.fill, job.smooth, job.video)
        return _digest(repr((self._method, stamps, options)))

    def _is_finished(self, name: str, record: dict[str, Any], fingerprint: str) -> bool:
        sizes = self._sizes(name)
        whole = len(sizes) == len(self._formats) and sizes.items() <= dict(record.get("sizes", {})).items()
        return whole and record.get("fingerprint") == fingerprint

    def _candidates(self, job: Job) -> Iterator[str]:
        """The source's own name, and then that name with one suffix after another."""
        plain = name = _plain_name(job)
        tries = 0
        while True:
            if name.casefold() not in self._taken:  # Windows and macOS compare names without case
                yield name
            name, tries = f"{plain}-{_digest(_owner(job) + str(tries))[:6]}", tries + 1

    def assign(self, job: Job) -> Job | None:
        """The job with its outputs named, or None if it is finished already."""
        fingerprint = self._fingerprints[job.source] = self._fingerprint(job)
        with FileLock(self._records / "naming.lock"):
            for name in self._candidates(job):
                record, paths = self._record(name), self._paths(name) + self._paths(name + PARTIAL)
                if not record and not any(path.exists() for path in paths):
                    break
                if job.path is None or record.get("source") != _owner(job):
                    continue
                if self._is_in_use(record):
                    raise InputError("another fda-run is writing its results in this folder; let that finish")
                if self._is_finished(name, record, fingerprint):
                    self._taken.add(name.casefold())
                    return None
                if all(map(is_replaceable, paths)):
                    break
            self._taken.add(name.casefold())
            self._names[job.source] = name
            self._write_record(job, batch=self._batch)
        return replace(job, outputs=tuple(self._paths(name + PARTIAL if job.path else name)))

    def final_paths(self, job: Job) -> list[Path]:
        return self._paths(self._names[job.source])

    def finish(self, job: Job) -> None:
        """Give a finished job's results their final names."""
        for partial, final in zip(job.outputs, self.final_paths(job), strict=True):
            if partial != final:
                rename_output(partial, final)
        sizes = self._sizes(self._names[job.source])
        self._write_record(job, fingerprint=self._fingerprints[job.source], sizes=sizes)
