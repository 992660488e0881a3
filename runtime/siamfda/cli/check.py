"""fda-check: report which kernels and backends work on this machine."""

import argparse
import sys

from tabulate import tabulate

from siamfda.check.report import FRAMES, check_everything
from siamfda.cli.parser import Parser
from siamfda.errors import InputError
from siamfda.plan import read_plan

MAX_FRAMES = 1000


def _check(options: argparse.Namespace) -> int:
    if options.gpu < 0 or not 1 <= options.frames <= MAX_FRAMES:
        raise InputError(f"--gpu must be 0 or more, and --frames from 1 to {MAX_FRAMES}")
    rows = list(check_everything(read_plan(options.engine), options.gpu, options.frames))
    print(tabulate(rows, tablefmt="plain"))
    return int(any(row.verdict == "FAILED" for row in rows))


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        "fda-check",
        description="Report which backends work here, why others do not, and what to install.",
        examples=["fda-check", "fda-check --engine siamfda.plan --gpu 1"],
    )
    add = parser.add_argument
    add("--engine", metavar="PLAN", help="check this plan (default: the bundled Lite model)")
    add("--gpu", type=int, default=0, metavar="N", help="the index of the GPU to check (default: 0)")
    add(
        "--frames",
        type=int,
        default=FRAMES,
        metavar="N",
        help=f"how many frames of a drawn clip each backend tracks and is timed on (default: {FRAMES})",
    )
    return parser.run(_check, argv)


if __name__ == "__main__":
    sys.exit(main())
