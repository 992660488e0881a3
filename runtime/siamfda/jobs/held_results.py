"""The results that a fill holds back. They go to a temporary file, since keyframes may be hours apart."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter

import numpy as np

from siamfda.boxes import Box
from siamfda.jobs.joining import Track
from siamfda.jobs.step import Step
from siamfda.results import Result

_COLUMNS = "frame, target, x, y, w, h, score, status, vx, vy, keyframe, disputed"
_SCHEMA = f"""
    CREATE TABLE frames (frame INTEGER PRIMARY KEY, time);
    CREATE TABLE output ({_COLUMNS}, PRIMARY KEY (frame, target)) WITHOUT ROWID;
    CREATE TABLE backward ({_COLUMNS}, PRIMARY KEY (frame, target)) WITHOUT ROWID;
"""
_VALUES = "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

HeldStep = tuple[int, float, dict[str, Result], frozenset[str], frozenset[str]]


class HeldResults:
    """The table `output` starts as the forward pass's results, and ends as the joined ones."""

    def __init__(self) -> None:
        # With no name, SQLite keeps a small cache in memory, and the rest in a file that it deletes.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._numbers: dict[str, int] = {}
        self.frames = 0

    def _write(self, statement: str, rows: Iterable[tuple]) -> None:
        try:
            self._database.executemany(statement, rows)
        except sqlite3.OperationalError as error:
            raise OSError(
                f"cannot write a temporary file ({error}); set TMPDIR to a place with room"
            ) from None

    def _add(self, table: str, frame: int, results: Mapping[str, Result], keyframes: frozenset[str]) -> None:
        rows = (
            (frame, self._numbers.setdefault(name, len(self._numbers)), *_cells(result), name in keyframes, 0)
            for name, result in results.items()
        )
        self._write(f"INSERT INTO {table} {_VALUES}", rows)

    def add_step(self, step: Step) -> None:
        self._write("INSERT INTO frames VALUES (?, ?)", [(step.frame, step.time)])
        self._add("output", step.frame, step.results, step.keyframes)
        self.frames += 1

    def add_backward(self, frame: int, results: Mapping[str, Result]) -> None:
        self._add("backward", frame, results, frozenset())

    def use_backward(self, name: str, before: int) -> None:
        """Where there was no forward pass, the backward one is the output."""
        self._write(
            "INSERT INTO output SELECT frame, target, x, y, w, h, score, status, 0 - vx, 0 - vy, 0, 0 "
            "FROM backward WHERE frame < ? AND target = ?",
            [(before, self._numbers[name])],
        )

    def both_passes(self, name: str, first: int, last: int) -> tuple[np.ndarray, np.ndarray, Track, Track]:
        """The frames between `first` and `last`, their times, and the forward and backward track in them."""
        track = "{0}.x, {0}.y, {0}.w, {0}.h, {0}.score, {0}.status = 'tracking'"
        rows = self._database.execute(
            f"SELECT frame, time, {track.format('output')}, {track.format('backward')} "
            "FROM output JOIN backward USING (frame, target) JOIN frames USING (frame) "
            "WHERE frame > ? AND frame < ? AND target = ? ORDER BY frame",
            (first, last, self._numbers[name]),
        )
        table: np.ndarray = np.fromiter(rows, np.dtype((float, 14)))
        forward, backward = (
            Track(part[:, :4], part[:, 4], part[:, 5] > 0) for part in np.hsplit(table[:, 2:], 2)
        )
        return table[:, 0].astype(int), table[:, 1], forward, backward

    def replace_inner(self, name: str, frames: Sequence[int], track: Track, disputed: np.ndarray) -> None:
        """Make `track` the output, in all of `frames` but the first and the last."""
        centres = track.boxes[:, :2] + track.boxes[:, 2:] / 2
        velocities = np.gradient(centres, np.array(frames), axis=0)

        def row(index: int) -> tuple:
            result = Result(
                Box(*track.boxes[index]),
                track.scores[index],
                "tracking" if track.found[index] else "occluded",
                velocity=velocities[index],
            )
            return int(frames[index]), self._numbers[name], *_cells(result), False, bool(disputed[index])

        self._write(f"REPLACE INTO output {_VALUES}", map(row, range(1, len(frames) - 1)))

    def take_all(self) -> Iterator[HeldStep]:
        """Each frame's number, time, results, keyframes and disputed targets. Nothing is held afterwards."""
        names = list(self._numbers)
        rows = self._database.execute(
            f"SELECT time, {_COLUMNS} FROM frames LEFT JOIN output USING (frame) ORDER BY frame, target"
        )
        for (time, frame), group in itertools.groupby(rows, itemgetter(0, 1)):
            results, keyframes, disputed = {}, set(), set()
            for _, _, target, *box, score, status, vx, vy, is_keyframe, is_disputed in group:
                if target is None:
                    continue
                name = names[target]
                results[name] = Result(Box(*box), score, status, velocity=(vx, vy))
                if is_keyframe:
                    keyframes.add(name)
                if is_disputed:
                    disputed.add(name)
            yield frame, time, results, frozenset(keyframes), frozenset(disputed)
        self._database.executescript("DELETE FROM frames; DELETE FROM output; DELETE FROM backward;")
        self.frames = 0

    def close(self) -> None:
        self._database.close()


def _cells(result: Result) -> tuple:
    return *map(float, result.box), float(result.score), result.status, *map(float, result.velocity)
