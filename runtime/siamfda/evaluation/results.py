"""Folders of results, laid out as each benchmark's toolkit reads them."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamfda._util.files import write_outputs
from siamfda.errors import InputError
from siamfda.evaluation.protocols import Outcome, Protocol, Run
from siamfda.labels.lines import parse_numbers, truth_origin
from siamfda.labels.scoring import Trace
from siamfda.labels.text import read_text


class ResultFiles(NamedTuple):
    """Each has a line for each frame."""

    boxes: Path
    times: Path
    statuses: Path  # `score,status`, which the toolkits have no place for


def result_files(folder: Path, run: Run, protocol: Protocol) -> ResultFiles:
    name = run.sequence.name
    if protocol.name == "one-pass":
        folder = folder if run.start == "forward" else folder / run.start
        boxes, times, statuses = folder / f"{name}.txt", folder / "times", folder / "statuses"
    else:
        times = statuses = folder / "baseline" / name if protocol.resets else folder / name
        boxes = times / f"{name}_001.txt"
    return ResultFiles(boxes, times / f"{name}_time.txt", statuses / f"{name}_status.txt")


def _shifted(entry: np.ndarray, by: int) -> np.ndarray:
    return entry + np.array([by, by, 0, 0]) if len(entry) == 4 else entry


def _content(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def write_result(folder: Path, run: Run, protocol: Protocol, outcome: Outcome, seconds: float) -> None:
    """Boxes count pixels as the set's own ground truth does. Each frame is given the mean time."""
    files, origin = result_files(folder, run, protocol), truth_origin(run.sequence.truth)
    entries = list(outcome.boxes) if isinstance(outcome, Trace) else outcome
    contents = {
        files.boxes: _content(",".join(f"{value:.7g}" for value in _shifted(one, origin)) for one in entries),
        files.times: _content([f"{seconds / len(entries):.6f}"] * len(entries)),
    }
    if isinstance(outcome, Trace) and run.sequence.labelled:  # a test server takes no other file
        contents[files.statuses] = _content(map("{:.4f},{}".format, outcome.scores, outcome.statuses))
    for path in contents:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_outputs(contents)


def _lines(path: Path, count: int) -> list[tuple[int, str]]:
    lines = [(number, line) for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]
    if len(lines) != count:
        raise InputError(f"{path} has {len(lines)} lines for {count} frames; run it again")
    return lines


def read_result(folder: Path, run: Run, protocol: Protocol) -> Outcome:
    files, origin = result_files(folder, run, protocol), truth_origin(run.sequence.truth)
    if not files.boxes.is_file():
        raise InputError(
            f"there is no result at {files.boxes}; check the folder, or run the tracker on this set"
        )
    entries = []
    for number, line in _lines(files.boxes, len(run.sequence)):
        try:
            values = parse_numbers(line)
        except ValueError:
            values = []
        if len(values) not in ((1, 4, 8) if protocol.resets else (4,)):
            raise InputError(f"{files.boxes}, line {number}: {line[:60]!r} is not a box; write x,y,w,h")
        entries.append(_shifted(np.array(values), -origin))
    if protocol.resets:
        return entries
    trace = Trace.of(np.array(entries))
    if files.statuses.is_file():
        for row, (number, line) in enumerate(_lines(files.statuses, len(entries))):
            try:
                trace.scores[row], trace.statuses[row] = line.split(",")
            except ValueError:
                raise InputError(
                    f"{files.statuses}, line {number} is not score,status; run it again"
                ) from None
    return trace
