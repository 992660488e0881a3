"""One job in progress: its reader, its tracker and its outputs."""

import threading
import time
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Protocol

from siamfda._util.files import growing_output
from siamfda.backends.base import MAX_TARGETS
from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.jobs.job import Job
from siamfda.jobs.outputs import Output, format_of, open_output
from siamfda.labels.starts import Start, starts_from_truth
from siamfda.labels.truth import first_tracked_frame
from siamfda.labels.writer import STANDARD_OUTPUT
from siamfda.model import Model
from siamfda.tracker import MultiTracker, checked_box
from siamfda.video.base import Shot
from siamfda.video.opening import open_source
from siamfda.video.reader import START, Position, Reader

DECODERS_BESIDE_ENCODER = 3


class Operator(Protocol):
    """A person at a screen."""

    def first_boxes(self, shot: Shot) -> list[Box]: ...

    def watch(self, shot: Shot, tracker: MultiTracker, live: bool) -> None:
        """See the frame's results, and maybe correct them."""


@dataclass
class Outcome:
    job: Job
    frames: int = 0
    last_frame: int = -1
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    finished: bool = False

    def progress(self) -> str:
        return f"tracked {self.frames} frames, up to frame {self.last_frame}"


class Playback:
    def __init__(
        self,
        outcome: Outcome,
        model: Model,
        rules: dict[str, Any],
        wake: threading.Event,
        operator: Operator | None,
    ) -> None:
        self.job, self.outcome, self.operator = outcome.job, outcome, operator
        self.tracker = MultiTracker(model, **rules)
        self.starts = deque(self.job.planned_starts())
        self.truths = [] if self.starts else self.job.truths()
        start = self.job.start
        if self.truths and start == START:
            start = Position(first_tracked_frame(self.truths[0]))
        # The encoder sets the pace, and each further decoding thread would only hold frames in memory.
        threads = DECODERS_BESIDE_ENCODER if "mp4" in map(format_of, self.job.outputs) else 0
        self.source = open_source(self.job.source, self.job.rate, self.job.timeout, threads)
        self.reader = Reader(self.source, start, self.job.end, wake)
        self.outputs: list[Output] = []
        self.marks = ExitStack()
        self.began = 0.0

    def _begin(self, shot: Shot) -> None:
        """Everything that can be refused is refused here, before an output is touched."""
        notes = self.outcome.notes
        if self.truths:
            self.starts.extend(starts_from_truth(self.truths, shot.number))
            notes.append(f"first box from {', '.join(map(str, self.truths))}")
        elif not self.starts and self.operator:
            boxes = self.operator.first_boxes(shot)
            self.starts.extend(Start(None, str(name), box) for name, box in enumerate(boxes, 1))
        dated = [start._replace(frame=shot.number) if start.frame is None else start for start in self.starts]
        self.starts = deque(
            sorted((s for s in dated if (s.frame or 0) >= shot.number), key=lambda s: s.frame or 0)
        )
        if len(self.starts) < len(dated):
            notes.append(f"{len(dated) - len(self.starts)} starting boxes before --start were not used")
        self._check_starts(shot)
        for path in self.job.outputs:
            if path != STANDARD_OUTPUT:
                self.marks.enter_context(growing_output(path))
            self.outputs.append(open_output(path, shot, self.source, self.job.score_maps))
        self.began = time.perf_counter()

    def _check_starts(self, shot: Shot) -> None:
        if not any(start.box for start in self.starts):
            raise InputError(f"no target starts in {self.job} from frame {shot.number} on; give a box")
        active = set()
        for start in self.starts:
            if start.box is None:
                active.discard(start.name)
                continue
            checked_box(start.box, shot.frame)
            active.add(start.name)
            if len(active) > MAX_TARGETS:
                raise InputError(
                    f"there are over {MAX_TARGETS} targets at once, which is the limit; split them"
                )
        names = {start.name for start in self.starts}
        if len(names) > 1 and "txt" in map(format_of, self.job.outputs):
            raise InputError(
                f"a .txt output holds one target, not {len(names)}; use .csv, .jsonl or .mot.txt"
            )

    def advance(self, shot: Shot) -> None:
        """Finish a frame on which the tracker has been updated."""
        if not self.outcome.frames:
            self._begin(shot)
        while self.starts and (self.starts[0].frame or 0) <= shot.number:
            _, name, box, _ = self.starts.popleft()
            if box:
                self.tracker.add(name, shot.frame, box)
            elif name in self.tracker.results:
                self.tracker.remove(name)
        if self.operator:
            self.operator.watch(shot, self.tracker, self.source.live)
        results = self.tracker.results
        for output in self.outputs:
            output.write(shot, results)
        self.outcome.frames += 1
        self.outcome.last_frame = shot.number

    def conclude(self) -> None:
        """The source has ended by itself."""
        if not self.outcome.frames:
            raise InputError(f"{self.job} has no frame from --start to --end; check both")
        if self.starts:
            start = self.starts[0]
            self.outcome.notes.append(
                f"it ended before frame {start.frame}, so {start.name}'s box there was not used"
            )

    def close(self) -> None:
        with self.marks, ExitStack() as everything:
            everything.callback(self.reader.close)
            for output in self.outputs:
                everything.callback(output.close)
        self.outcome.seconds = time.perf_counter() - self.began
        if self.source.live:
            self.outcome.notes.append(f"{self.reader.dropped} frames dropped")
