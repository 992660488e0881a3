"""What every command shares: one-line errors, exit codes, and the options that pick a model."""

import argparse
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from siamfda.backends.base import BACKENDS, PRECISIONS
from siamfda.errors import SiamFDAError

INTERRUPTED = 130


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise SiamFDAError(f"this needs {module}; in the checkout, run: pip install '.[{extra}]'")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")

    def add_model_options(self) -> None:
        self.add_argument("--engine", metavar="PLAN", help="a plan from fda-export (default: bundled Lite)")
        self.add_argument("--backend", default="auto", choices=("auto", *BACKENDS))
        self.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
        self.add_argument("--precision", default="auto", choices=("auto", *PRECISIONS))

    def run(self, command: Callable[[argparse.Namespace], int | None], argv: list[str] | None) -> int:
        """Parse `argv`, call `command`, and return the exit status."""
        try:
            return command(self.parse_args(argv)) or 0
        except BrokenPipeError:
            # Python flushes stdout at exit, which would raise again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except KeyboardInterrupt:
            self._report("interrupted")
            return INTERRUPTED
        except SiamFDAError as error:
            self._report(str(error))
        except OSError as error:
            self._report(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1

    def _report(self, message: str) -> None:
        print(f"{self.prog}: {' '.join(message.splitlines())}", file=sys.stderr)
