"""Running an evaluation's tasks on every core, each in a process with its own model."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import replace
from functools import cache
from multiprocessing.connection import Connection
from typing import TypeVar

import cv2
from tqdm import tqdm

from siamfda.errors import SiamFDAError
from siamfda.jobs.options import ModelOptions
from siamfda.model import Model

FRAMES_A_PROCESS = 500  # fewer are tracked sooner than a process starts
PROCESSES_A_GPU = 4  # they keep it busy while they decode, and each takes some of its memory
Task = TypeVar("Task")
Answer = TypeVar("Answer")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Holds the models in this process. Other processes load exactly the same."""

    def __init__(self, options: Sequence[ModelOptions], count: int | None = None) -> None:
        """With no `count`, the cores and the size of the work decide."""
        self._options, self._count = options, count
        self.models = [one.load() for one in options]

    def close(self) -> None:
        for model in self.models:
            model.close()

    def _processes(self, tasks: int, frames: int) -> int:
        if self._count:
            return min(self._count, tasks)
        on_gpu = any(model.backend.device != "cpu" for model in self.models)
        cores = usable_cores() // (self._options[0].threads or 1)
        return min(cores, PROCESSES_A_GPU if on_gpu else cores, tasks, frames // FRAMES_A_PROCESS)

    def run(
        self, function: Callable[..., Answer], tasks: Sequence[Task], frames: Callable[[Task], int]
    ) -> Iterator[tuple[Task, Answer]]:
        """Each task with `function(task, *models)`, as they end. `frames` estimates a task's size."""
        total = sum(map(frames, tasks))
        processes = self._processes(len(tasks), total)
        answers = (
            self._in_processes(function, sorted(tasks, key=frames, reverse=True), processes)
            if processes > 1
            else ((task, function(task, *self.models)) for task in tasks)
        )
        with tqdm(total=total, unit=" frames", leave=False, disable=None) as bar:
            for task, answer in answers:
                bar.update(frames(task))
                yield task, answer

    def _in_processes(
        self, function: Callable[..., Answer], tasks: Sequence[Task], processes: int
    ) -> Iterator[tuple[Task, Answer]]:
        options = tuple(
            replace(
                asked,
                backend=model.backend.name,
                device=model.backend.device.split()[0],
                precision=model.backend.precision,
                threads=asked.threads or max(usable_cores() // processes, 1),
            )
            for asked, model in zip(self._options, self.models, strict=True)
        )
        context = multiprocessing.get_context("spawn")  # a GPU's context does not survive a fork
        listening, speaking = context.Pipe(duplex=False)
        with listening, ProcessPoolExecutor(processes, context, _prepare, (listening,)) as pool:
            try:
                waiting = {pool.submit(_work, function, task, options): task for task in tasks}
                for future in as_completed(waiting):
                    yield waiting.pop(future), future.result()
                pool.shutdown()
            except BrokenProcessPool:
                raise SiamFDAError(
                    "a worker process died, perhaps for lack of memory; try a smaller --workers"
                ) from None
            finally:
                speaking.close()


def _prepare(parent: Connection) -> None:
    """A worker leaves Ctrl-C to its parent, and ends as soon as the parent closes its pipe or dies."""

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
    threading.Thread(target=end_with_parent, daemon=True).start()


@cache
def _models(options: tuple[ModelOptions, ...]) -> list[Model]:
    return [one.load() for one in options]


def _work(function: Callable[..., Answer], task: object, options: tuple[ModelOptions, ...]) -> Answer:
    return function(task, *_models(options))
