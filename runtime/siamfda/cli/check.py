"""fda-check: report which kernels and backends work on this machine."""

import argparse
import sys

from siamfda.check.report import FRAMES, check_everything
from siamfda.cli.parser import Parser
from siamfda.plan import read_plan


def _check(options: argparse.Namespace) -> int:
    rows = list(check_everything(read_plan(options.engine), options.gpu, options.frames))
    width = max(len(row.subject) for row in rows)
    print("\n".join(f"{row.subject:{width}}  {row.verdict:6}  {row.detail}" for row in rows))
    return int(any(row.verdict == "FAILED" for row in rows))


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        "fda-check",
        description="Report which backends work here, why others do not, and what to install.",
        examples=["fda-check", "fda-check --engine siamfda.plan --gpu 1"],
    )
    parser.add_argument("--engine", metavar="PLAN", help="check this plan (default: the bundled Lite model)")
    parser.add_argument("--gpu", type=int, default=0, help="the index of the GPU to check")
    parser.add_argument(
        "--frames", type=int, default=FRAMES, choices=range(1, 1001), metavar="N", help="to track and time"
    )
    return parser.run(_check, argv)


if __name__ == "__main__":
    sys.exit(main())
