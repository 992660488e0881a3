"""fda-run: follow targets through videos, folders of images, cameras and streams."""

import argparse
import re
import signal
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from siamfda._util.messages import describe
from siamfda._util.secrets import hide_secrets
from siamfda.cli.launch import exiting_on_interrupt
from siamfda.cli.parser import Parser, parsed_model_options, parsed_tracker_options, require_extra
from siamfda.cli.stopping import Stop, stopping_on_signals
from siamfda.errors import InputError, SiamFDAError
from siamfda.jobs.job import Job, distinct, jobs_from_table
from siamfda.jobs.outputs import FORMATS, check_outputs
from siamfda.jobs.run import Run
from siamfda.labels.starts import Start, parse_box
from siamfda.labels.writer import STANDARD_OUTPUT
from siamfda.plan import BUNDLED
from siamfda.ui.window import Window
from siamfda.video.drawing import DRAW_ITEMS, Drawing
from siamfda.video.opening import DEFAULT_TIMEOUT
from siamfda.video.source import DEFAULT_RATE, END, START, Position
from siamfda.video.writer import VideoOptions, parse_size

COMMAND = "fda-run"
DEFAULT_DRAWING = "boxes,names"


def _jobs(options: argparse.Namespace) -> list[Job]:
    drawing = Drawing.parse(options.draw or DEFAULT_DRAWING, score_maps=options.score_map)
    defaults = Job(
        "",
        starts=tuple(Start(None, str(name), parse_box(text)) for name, text in enumerate(options.box, 1)),
        boxes_file=options.boxes,
        start=Position.parse(options.start) if options.start else START,
        end=Position.parse(options.end) if options.end else END,
        rate=options.fps,
        timeout=options.timeout,
        fill=options.fill,
        smooth=options.smooth,
        show=options.show,
        video=VideoOptions(drawing, parse_size(options.follow) if options.follow else None),
    )
    jobs = [replace(defaults, source=source) for source in options.sources]
    return jobs + (jobs_from_table(options.jobs, defaults) if options.jobs else [])


def _check_combination(options: argparse.Namespace, jobs: list[Job]) -> None:
    if not jobs:
        raise InputError("no source was given; name a video, a folder of images, a camera's number or a URL")
    if options.output_dir is None and (len(jobs) > 1 or options.format or options.ray):
        raise InputError(
            "several sources, --format and --ray need a folder for the results; give --output-dir"
        )
    if options.output_dir and (options.output or options.show):
        raise InputError("--output and --show are for one source; with --output-dir, choose --format")
    video = "mp4" in (options.format or ()) or any(p.suffix.lower() == ".mp4" for p in options.output or ())
    if not video and (options.follow or (options.draw and not options.show)):
        raise InputError("--draw and --follow shape a written video; add --output FILE.mp4, or --format mp4")
    if options.ray:
        require_extra("ray", "ray")


def _status(stop: Stop, failed: bool = False) -> int:
    if not stop.signal:
        return int(failed)
    name = signal.Signals(stop.signal).name
    print(f"{COMMAND}: stopped by {name}; results so far are written", file=sys.stderr)
    return 128 + stop.signal


def _run_one(job: Job, options: argparse.Namespace, inputs: list[Path]) -> int:
    job = replace(job, outputs=tuple(options.output or [STANDARD_OUTPUT]))
    job.require_source()
    check_outputs(job, inputs)
    with exiting_on_interrupt(COMMAND):
        model = parsed_model_options(options).load()
    progress = sys.stderr.isatty() and not (STANDARD_OUTPUT in job.outputs and sys.stdout.isatty())
    with model, stopping_on_signals(COMMAND) as stop, closing(Window(job, options.show, stop)) as window:
        run = Run(job, model, parsed_tracker_options(options), progress, stop, window)
        try:
            summary = run.save()
        except BrokenPipeError:
            raise
        except (SiamFDAError, OSError) as error:
            # A source from a table was not typed, so the parser does not know to hide it.
            raise SiamFDAError(run.summary.after_error(hide_secrets(describe(error), [job.source]))) from None
        summary.notes += window.notes
        if summary.frames:
            print(summary, file=sys.stderr)
        return _status(stop)


def _run_many(jobs: list[Job], options: argparse.Namespace, inputs: list[Path]) -> int:
    with stopping_on_signals(COMMAND) as stop:
        from siamfda.jobs.batch import run_batch

        report = run_batch(
            distinct(jobs),
            options.output_dir,
            list(dict.fromkeys(options.format or ["csv"])),
            inputs,
            parsed_model_options(options),
            parsed_tracker_options(options),
            options.ray,
            stop,
        )
        print(report, file=sys.stderr)
        return _status(stop, bool(report.failed))


def _run(options: argparse.Namespace) -> int:
    jobs = _jobs(options)
    _check_combination(options, jobs)
    inputs = [Path(path) for path in (options.engine or BUNDLED, options.jobs) if path]
    return _run_many(jobs, options, inputs) if options.output_dir else _run_one(jobs[0], options, inputs)


def _add_target_options(parser: Parser) -> None:
    group = parser.add_argument_group("the targets")
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--box",
        action="append",
        default=[],
        metavar="X,Y,W,H",
        help="a target in the first frame, in pixels from 0; repeat for more",
    )
    add(
        "--boxes",
        type=Path,
        metavar="TABLE",
        help="rows of frame, name, x, y, w, h that start, correct and end targets; or CVAT's XML, or MOT",
    )
    add = group.add_argument
    add("--fill", action="store_true", help="treat the boxes as keyframes, and track both ways from each")
    add("--smooth", action="store_true", help="take the jitter out of the boxes, with no lag")


def _add_source_options(parser: Parser) -> None:
    add = parser.add_argument_group("the source").add_argument
    add(
        "sources", nargs="*", metavar="SOURCE", help="a video, a folder of images, a camera's number or a URL"
    )
    add("--start", metavar="WHERE", help="the first frame: a number from 0, or a time such as 2.5s or 1:30")
    add("--end", metavar="WHERE", help="the last frame, given in the same way")
    add(
        "--fps",
        type=float,
        default=DEFAULT_RATE,
        help="the rate of a folder of images (default: %(default)g)",
    )
    add(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="how long a live source may give no frame (default: %(default)g)",
    )


def _add_output_options(parser: Parser) -> None:
    add = parser.add_argument_group("the results").add_argument
    add(
        "--output",
        "-o",
        type=Path,
        action="append",
        metavar="FILE",
        help=f"a file that ends with .{', .'.join(FORMATS)}; repeat for more (default: -, CSV on stdout)",
    )
    add("--show", action="store_true", help="play the result in a window, where it can be corrected")
    add(
        "--draw",
        metavar="LIST",
        help=f"what video and the window show, of {', '.join(DRAW_ITEMS)} (default: {DEFAULT_DRAWING})",
    )
    add("--follow", metavar="WxH", help="write video as a steady crop of this size that follows the targets")
    add("--score-map", action="store_true", help="also draw the network's map of scores")


def _add_batch_options(parser: Parser) -> None:
    add = parser.add_argument_group("many sources").add_argument
    add("--jobs", type=Path, metavar="TABLE", help="a table of source, and maybe frame, name, x, y, w, h")
    add("--output-dir", type=Path, metavar="DIR", help="the folder for the results of several sources")
    add(
        "--format",
        action="append",
        choices=FORMATS,
        metavar="ENDING",
        help="what to write there, as for --output; repeat for more (default: csv)",
    )
    add("--ray", metavar="ADDRESS", help="run the jobs on this Ray cluster")


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        COMMAND,
        "Follow targets through video, and write their boxes, labels for other tools, or a drawn video.",
        [
            "fda-run clip.mp4 --box 72,158,62,46 -o boxes.csv -o drawn.mp4",
            "fda-run clip.mp4 --boxes keyframes.csv --fill -o labels.cvat.xml",
        ],
    )
    parser.usage = "%(prog)s SOURCE... [--box X,Y,W,H | --boxes TABLE] [-o FILE] [options]"
    _add_source_options(parser)
    _add_target_options(parser)
    _add_output_options(parser)
    _add_batch_options(parser)
    parser.add_rule_options()
    parser.add_model_options()
    # A box may start left of the frame, and argparse would take its minus sign for an option's.
    words = sys.argv[1:] if argv is None else argv
    return parser.run(_run, [f" {word}" if re.match(r"-[\d.]+[,; ]", word) else word for word in words])
