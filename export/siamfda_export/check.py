"""fda-check's entry point, which is here because making the paper's model takes torch."""

import importlib.util
import sys
from dataclasses import replace
from functools import cache

from siamfda.check import cli
from siamfda.plan import Plan
from siamfda_export.config import SIAMFDA


@cache
def untrained_paper_plan() -> Plan:
    from siamfda_export.planning import make_plan, untrained_network

    return replace(make_plan(untrained_network(SIAMFDA)), fp16=True)


def main(argv: list[str] | None = None) -> int:
    return cli.main(argv, untrained_paper_plan if importlib.util.find_spec("torch") else None)


if __name__ == "__main__":
    sys.exit(main())
