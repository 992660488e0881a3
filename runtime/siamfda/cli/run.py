"""fda-run: follow targets through videos, folders of images, cameras and streams."""

import argparse
import math
import re
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from siamfda._util.files import refuse_overwriting, require_writable
from siamfda.cli.parser import Parser, model_options, require_extra, rule_options
from siamfda.errors import InputError, SiamFDAError
from siamfda.jobs.batch import run_batch
from siamfda.jobs.job import Job, distinct, read_jobs
from siamfda.jobs.outputs import FORMATS, format_of
from siamfda.jobs.playback import Playback
from siamfda.jobs.scheduler import run_jobs
from siamfda.labels.starts import Start, parse_box
from siamfda.labels.writer import STANDARD_OUTPUT
from siamfda.model import Model
from siamfda.plan import BUNDLED
from siamfda.ui.desk import Desk
from siamfda.video.base import DEFAULT_RATE
from siamfda.video.opening import DEFAULT_TIMEOUT
from siamfda.video.reader import END, START, Position


class _Stop(threading.Event):
    signal = 0


@contextmanager
def _stopping_on_signals() -> Iterator[_Stop]:
    """The first signal lets the frame in hand be written and the outputs be closed; a second one kills."""
    stop = _Stop()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.signal = number
        stop.set()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _defaults(options: argparse.Namespace) -> Job:
    if not (0 < options.fps < math.inf and 0 < options.timeout < math.inf):
        raise InputError("--fps and --timeout must be above zero")
    return Job(
        "",
        starts=tuple(Start(None, str(name), parse_box(text)) for name, text in enumerate(options.box, 1)),
        boxes_file=options.boxes,
        start=Position.parse(options.start) if options.start else START,
        end=Position.parse(options.end) if options.end else END,
        rate=options.fps,
        timeout=options.timeout,
        score_maps=options.score_map,
    )


def _run_one(job: Job, options: argparse.Namespace, inputs: list[Path], stop: _Stop) -> None:
    files = [path for path in job.outputs if path != STANDARD_OUTPUT]
    refuse_overwriting(files, inputs + job.inputs())
    for path in files:
        format_of(path)
        require_writable(path)
    with (
        closing(Desk(job, options.show, stop)) as desk,
        Model(**model_options(options)) as model,
        tqdm(unit=" frames", leave=False, disable=None if files or not sys.stdout.isatty() else True) as bar,
    ):

        def on_frame(playback: Playback) -> None:
            bar.total = playback.source.count
            bar.update(playback.outcome.last_frame + 1 - bar.n)

        outcomes = list(run_jobs(deque([job]), model, rule_options(options), stop, on_frame, desk))
        description = str(model)
    for outcome in outcomes:
        if outcome.error:
            raise SiamFDAError(outcome.error + (f" ({outcome.progress()})" if outcome.frames else ""))
        if outcome.frames:
            speed = f"{outcome.progress()}, at {outcome.frames / outcome.seconds:.0f} fps"
            print(description, "; ".join([speed, *outcome.notes]), sep="\n", file=sys.stderr)


def _run(options: argparse.Namespace) -> int:
    defaults = _defaults(options)
    jobs = [replace(defaults, source=source) for source in options.sources]
    jobs += read_jobs(options.jobs, defaults) if options.jobs else []
    inputs = [Path(path) for path in (options.engine or BUNDLED, options.jobs) if path]
    if not jobs:
        raise InputError("no source was given; name a video, a folder of images, a camera's number or a URL")
    if options.output_dir is None and (jobs[1:] or options.format or options.ray):
        raise InputError(
            "several sources, --format and --ray need a folder for the results; give --output-dir"
        )
    if options.output_dir and (options.output or options.show):
        raise InputError("--output and --show are for one source; with --output-dir, choose --format")
    if options.ray:
        require_extra("ray", "ray")
    failures = 0
    with _stopping_on_signals() as stop:
        if options.output_dir:
            formats = list(dict.fromkeys(options.format or ["csv"]))
            loading, rules = model_options(options), rule_options(options)
            failures = run_batch(
                distinct(jobs), options.output_dir, formats, inputs, loading, rules, options.ray, stop
            )
        else:
            _run_one(
                replace(jobs[0], outputs=tuple(options.output or [STANDARD_OUTPUT])), options, inputs, stop
            )
    if stop.signal:
        print(
            f"fda-run: stopped by {signal.Signals(stop.signal).name}; results so far are written",
            file=sys.stderr,
        )
        return 128 + stop.signal
    return int(failures > 0)


def main(argv: list[str] | None = None) -> int:
    parser = Parser("fda-run", description="Follow targets through video.")
    add = parser.add_argument
    add(
        "sources", nargs="*", metavar="SOURCE", help="a video, a folder of images, a camera's number or a URL"
    )
    boxes = parser.add_mutually_exclusive_group().add_argument
    boxes(
        "--box",
        action="append",
        default=[],
        metavar="X,Y,W,H",
        help="a target, in 0-based pixels; repeat for more",
    )
    boxes("--boxes", type=Path, metavar="CSV", help="a table of frame, name, x, y, w, h that starts targets")
    add(
        "--output",
        "-o",
        type=Path,
        action="append",
        metavar="FILE",
        help=f".{', .'.join(FORMATS)} (default: CSV on stdout)",
    )
    add("--start", help="the first frame: a number from 0, or a time such as 2.5s or 1:30")
    add("--end", help="the last frame, likewise")
    add("--show", action="store_true", help="play the result in a window")
    add("--score-map", action="store_true", help="draw the score map in the window and in written video")
    add("--fps", type=float, default=DEFAULT_RATE, help="the frame rate of a folder of images")
    add(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        help="seconds without a frame that end a live source",
    )
    add("--jobs", type=Path, metavar="CSV", help="a table of source, and maybe frame, name, x, y, w, h")
    add("--output-dir", type=Path, metavar="DIR", help="where the results of several sources go")
    add(
        "--format",
        action="append",
        choices=FORMATS,
        help="what to write there (default: csv); repeat for more",
    )
    add("--ray", metavar="ADDRESS", help="run the jobs on this Ray cluster")
    parser.add_model_options()
    parser.add_rule_options()
    # A box may start left of the frame, and argparse would take its minus sign for an option's.
    words = sys.argv[1:] if argv is None else argv
    return parser.run(_run, [f" {word}" if re.match(r"-[\d.]+[,; ]", word) else word for word in words])
