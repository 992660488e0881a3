"""`siamfda.track`: everything that fda-run does with one source, as a Python call."""

import atexit
import os
import threading
import weakref
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from siamfda.errors import InputError
from siamfda.jobs.arguments import Boxes, FilePath, Place, as_paths, as_position, as_source, as_starts
from siamfda.jobs.job import Job
from siamfda.jobs.loop import advance
from siamfda.jobs.options import ModelOptions, TrackerOptions
from siamfda.jobs.outputs import check_outputs
from siamfda.jobs.playback import IDLE_SECONDS, Playback
from siamfda.jobs.starting import Operator
from siamfda.jobs.step import Step
from siamfda.jobs.summary import Summary
from siamfda.model import Model
from siamfda.plan import Plan
from siamfda.settings import Rules, Settings
from siamfda.video.drawing import Drawing
from siamfda.video.opening import DEFAULT_TIMEOUT
from siamfda.video.source import DEFAULT_RATE, END, START
from siamfda.video.writer import VideoOptions, parse_size

# Each loop's run. The keys are weak, so that leaving a loop drops its generator, which closes the source.
_open_loops: "weakref.WeakKeyDictionary[Generator[Step, None, None], Run]" = weakref.WeakKeyDictionary()


@atexit.register
def _close_open_loops() -> None:
    """A video can be finished only while its encoder's thread still runs."""
    for loop in list(_open_loops):
        with suppress(ValueError):  # another thread is inside it
            loop.close()


class Run:
    """A job that `track` has set up. Each loop over it tracks the source from its start."""

    def __init__(
        self,
        job: Job,
        model: Model | ModelOptions,
        options: TrackerOptions,
        progress: bool = False,
        stop: threading.Event | None = None,
        operator: Operator | None = None,
    ) -> None:
        self._job, self._model, self._options = job, model, options
        self._progress, self._stop, self._operator = progress, stop or threading.Event(), operator
        self.summary = Summary()  # of the latest loop

    def __repr__(self) -> str:
        return f"<siamfda.Run of {self._job}>"

    def __iter__(self) -> Iterator[Step]:
        return self._loop(self._job)

    def rows(self) -> Iterator[dict[str, Any]]:
        """A dictionary with the CSV's columns, for each target in each frame."""
        return (row for step in self for row in step.rows())

    def save(self, *paths: FilePath) -> Summary:
        """Track to the end, and write each file in the format that its name ends with."""
        job = replace(self._job, outputs=self._job.outputs + as_paths(paths))
        if not job.outputs:
            raise InputError("there is nothing to save to; name a file, such as boxes.csv")
        for _ in self._loop(job):
            pass
        return self.summary

    def close(self) -> None:
        """End any loop that is still open. A `for` statement needs no such call."""
        for loop, run in list(_open_loops.items()):
            if run is self:
                loop.close()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _loop(self, job: Job) -> Generator[Step, None, None]:
        loop = self._steps(job)
        _open_loops[loop] = self
        return loop

    def _steps(self, job: Job) -> Generator[Step, None, None]:
        job.require_source()
        check_outputs(job)
        with ExitStack() as resources:
            model = self._model
            if isinstance(model, ModelOptions):
                model = resources.enter_context(model.load())
            self.summary, wake = Summary(str(model)), threading.Event()
            playback = Playback(job, model, self._options, wake, self.summary, self._operator)
            bar = resources.enter_context(_progress_bar()) if self._progress else None
            for event in resources.enter_context(closing(playback.events())):
                if isinstance(event, Step):
                    yield event
                elif event is None:
                    wake.wait(IDLE_SECONDS)
                    wake.clear()
                else:
                    advance([event])
                    if bar is not None:
                        done, bar.total = playback.progress()
                        bar.update(done - bar.n)
                if self._stop.is_set():
                    return


def _progress_bar() -> Any:
    from tqdm import tqdm

    return tqdm(unit=" frames", leave=False)


def track(
    source: FilePath | int,
    boxes: Boxes = None,
    engine: Model | Plan | FilePath | None = None,
    *,
    start: Place | None = None,
    end: Place | None = None,
    fill: bool = False,
    smooth: bool = False,
    outputs: FilePath | Sequence[FilePath] = (),
    draw: str | Sequence[str] | None = None,
    follow: str | tuple[int, int] | None = None,
    progress: bool = False,
    fps: float = DEFAULT_RATE,
    timeout: float = DEFAULT_TIMEOUT,
    recover: bool = True,
    preset: str | None = None,
    settings: Settings | None = None,
    rules: Rules | None = None,
    **options: Any,
) -> Run:
    """Follow `boxes` through a video, a folder of images, a camera or a URL.

    `boxes` is one (x, y, w, h), a list of them, {name: box}, {name: {frame: box}}, or a table's path.
    Nothing is opened until the run is looped over or saved. Further `options` (`backend`, `device`,
    `precision`, `threads`, `max_batch`) are `Model`'s.
    """
    table = Path(boxes) if isinstance(boxes, str | os.PathLike) else None
    size = follow if follow is None or isinstance(follow, str) else "x".join(map(str, follow))
    job = Job(
        as_source(source),
        starts=() if table else as_starts(boxes),
        boxes_file=table,
        outputs=as_paths(outputs),
        start=START if start is None else as_position(start),
        end=END if end is None else as_position(end),
        rate=fps,
        timeout=timeout,
        fill=fill,
        smooth=smooth,
        video=VideoOptions(
            Drawing() if draw is None else Drawing.parse(draw), None if size is None else parse_size(size)
        ),
    )
    if isinstance(engine, Model) and options:
        raise InputError(f"the model is loaded already; pass {', '.join(options)} to siamfda.Model instead")
    model = engine if isinstance(engine, Model) else ModelOptions(engine, **options)
    return Run(job, model, TrackerOptions(recover, preset, settings, rules=rules), progress)
