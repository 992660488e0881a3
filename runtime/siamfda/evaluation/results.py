"""Folders of results, laid out as each benchmark's toolkit reads them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from siamfda._util.files import replacing
from siamfda.errors import InputError
from siamfda.labels.lines import parse_numbers, truth_origin
from siamfda.labels.sequences import Sequence
from siamfda.labels.text import read_text


def result_path(folder: Path, sequence: Sequence, protocol: str) -> Path:
    if protocol == "one-pass":
        return folder / f"{sequence.name}.txt"
    return folder / ("baseline" if protocol == "vot" else "") / sequence.name / f"{sequence.name}_001.txt"


def _shifted(entry: np.ndarray, by: int) -> np.ndarray:
    return entry + np.array([by, by, 0, 0]) if len(entry) == 4 else entry


def _write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_text("".join(f"{line}\n" for line in lines))


def write_result(
    folder: Path, sequence: Sequence, protocol: str, entries: list[np.ndarray], seconds: float
) -> None:
    """Boxes count pixels as the set's own ground truth does. Each frame is given the mean time."""
    path, origin = result_path(folder, sequence, protocol), truth_origin(sequence.truth)
    _write(path, (",".join(f"{value:.7g}" for value in _shifted(entry, origin)) for entry in entries))
    times = (folder / "times" if protocol == "one-pass" else path.parent) / f"{sequence.name}_time.txt"
    _write(times, [f"{seconds / len(entries):.6f}"] * len(entries))


def read_result(folder: Path, sequence: Sequence, protocol: str) -> list[np.ndarray]:
    path = result_path(folder, sequence, protocol)
    if not path.is_file():
        raise InputError(f"there is no result at {path}; check the folder, or run the tracker on this set")
    entries = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            values = parse_numbers(line) if line.strip() else None
            if values and len(values) not in ((1, 4, 8) if protocol == "vot" else (4,)):
                raise ValueError
        except ValueError:
            raise InputError(f"{path}, line {number}: {line[:60]!r} is not a box; write x,y,w,h") from None
        if values:
            entries.append(_shifted(np.array(values), -truth_origin(sequence.truth)))
    if len(entries) != len(sequence.regions):
        raise InputError(f"{path} has {len(entries)} lines for {len(sequence.regions)} frames; run it again")
    return entries
