"""Stopping on Ctrl-C or SIGTERM with the outputs whole."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# `timeout` signals its child and then the whole group, and an impatient user presses twice.
SAME_REQUEST_SECONDS = 2.0


class Stop(threading.Event):
    signal: int = 0  # that set it, if one did


@contextmanager
def stopping_on_signals(command: str) -> Iterator[Stop]:
    """A signal only sets the event. If the command still runs a while later, another signal ends it."""
    stop, asked = Stop(), 0.0

    def handle(number: int, _: object) -> None:
        nonlocal asked
        if not stop.signal:
            asked, stop.signal = time.monotonic(), number
            stop.set()
        elif time.monotonic() - asked > SAME_REQUEST_SECONDS:
            os.write(2, f"{command}: stopped at once; the outputs may be cut short\n".encode())
            os._exit(128 + number)

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        if not stop.signal:  # else the same request's second signal may still be on its way
            for number, handler in before.items():
                signal.signal(number, handler)
