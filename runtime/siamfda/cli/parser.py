"""What every command shares: one-line errors, exit codes, and the options that pick a model."""

import argparse
import importlib.util
import logging
import os
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from siamfda._util.messages import describe
from siamfda._util.secrets import hide_secrets
from siamfda._util.version import __version__
from siamfda.backends.base import BACKENDS, PRECISIONS
from siamfda.cli.launch import INTERRUPTED
from siamfda.errors import SiamFDAError
from siamfda.jobs.options import ModelOptions, TrackerOptions
from siamfda.settings import PRESET_NAMES

HELP_WIDTH = 78


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise SiamFDAError(f"this needs {module}; in the checkout, run: pip install '.[{extra}]'")


def parsed_model_options(options: argparse.Namespace) -> ModelOptions:
    """What `add_model_options` parsed."""
    return ModelOptions(options.engine, options.backend, options.device, options.precision, options.threads)


def parsed_tracker_options(options: argparse.Namespace) -> TrackerOptions:
    """What `add_rule_options` parsed."""
    return TrackerOptions(not options.no_recover, options.preset, threshold=options.threshold)


def add_backend_options(group: argparse._ArgumentGroup, meaning: str) -> None:
    """`meaning` says what the backend is to this command."""
    group.add_argument(
        "--backend",
        default="auto",
        choices=("auto", *BACKENDS),
        help=f"{meaning} (default: the fastest that works)",
    )
    group.add_argument(
        "--device", default="auto", help="auto, cpu, cuda or cuda:N (default: a GPU if one works)"
    )


def _score(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1")


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, examples: Sequence[str] = ()) -> None:
        """`examples` are whole command lines, with which the help ends."""
        lines = "".join(f"\n  {example}" for example in examples)
        super().__init__(
            prog,
            description=textwrap.fill(description, HELP_WIDTH),
            epilog=f"examples:{lines}" if examples else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self.typed: tuple[str, ...] = ()
        self.add_argument("--version", action="version", version=f"siamfda {__version__}")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {hide_secrets(message, self.typed)}; see {self.prog} --help\n")

    def add_model_options(self) -> None:
        group = self.add_argument_group("the model")
        add = group.add_argument
        add("--engine", metavar="PLAN", help="a plan from fda-export (default: the bundled Lite model)")
        add_backend_options(group, "the library that runs the network")
        add(
            "--precision",
            default="auto",
            choices=("auto", *PRECISIONS),
            help="the network's arithmetic (default: the fastest that the plan permits)",
        )
        add("--threads", type=int, metavar="N", help="CPU threads for the network (default: every core)")

    def add_rule_options(self) -> None:
        add = self.add_argument_group("the tracking rules").add_argument
        add(
            "--threshold",
            type=_score,
            metavar="SCORE",
            help="below this score, from 0 to 1, a target counts as unseen (default: the plan's)",
        )
        add("--no-recover", action="store_true", help="do not search the whole frame for a lost target")
        add("--preset", choices=PRESET_NAMES, help="use the published tracker's rules and settings")

    def run(self, command: Callable[[argparse.Namespace], int | None], argv: list[str] | None) -> int:
        """Parse `argv`, call `command`, and return the exit status."""
        self.typed = tuple(sys.argv[1:] if argv is None else argv)
        logging.basicConfig(format=f"{self.prog}: %(message)s")
        try:
            return command(self.parse_args(argv)) or 0
        except BrokenPipeError:
            # Python flushes stdout at exit, which would raise again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except KeyboardInterrupt:
            self._report("interrupted")
            return INTERRUPTED
        except (SiamFDAError, OSError) as error:
            self._report(describe(error))
        return 1

    def _report(self, message: str) -> None:
        print(f"{self.prog}: {hide_secrets(message, self.typed)}", file=sys.stderr)
