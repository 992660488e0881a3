"""The commands' entry points. They import nothing heavy until Ctrl-C has a tidy answer."""

import gc
import importlib
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

INTERRUPTED = 128 + signal.SIGINT


@contextmanager
def exiting_on_interrupt(command: str) -> Iterator[None]:
    """For work that has nothing to clean up, such as importing.

    A KeyboardInterrupt inside a library's import can come out as any other error, or be swallowed.
    """

    def leave(*_: object) -> None:
        os.write(2, f"{command}: interrupted\n".encode())
        os._exit(INTERRUPTED)

    before = signal.signal(signal.SIGINT, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _launch(command: str, module: str) -> int:
    # What imports make lives to the end, so looking through it for garbage would only slow the start.
    gc.disable()
    with exiting_on_interrupt(command):
        main = importlib.import_module(module).main
    gc.freeze()
    gc.enable()
    status = main()
    for number in (signal.SIGINT, signal.SIGTERM):  # only the interpreter's exit is left
        signal.signal(number, signal.SIG_IGN)
    return status


fda_check = partial(_launch, "fda-check", "siamfda.cli.check")
fda_eval = partial(_launch, "fda-eval", "siamfda.cli.eval")
fda_export = partial(_launch, "fda-export", "siamfda_export.cli")
fda_run = partial(_launch, "fda-run", "siamfda.cli.run")
fda_train = partial(_launch, "fda-train", "siamfda_train.cli")
