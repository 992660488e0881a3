"""A plan loaded on the best backend that works."""

import os
import threading
import weakref
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from siamfda._util.forking import abandon
from siamfda.backends.base import Backend, Maps
from siamfda.backends.loading import Request, load_best
from siamfda.errors import InputError
from siamfda.frames.base import Window
from siamfda.plan import Plan, read_plan

_models: "weakref.WeakSet[Model]" = weakref.WeakSet()


class Model:
    """Any number of trackers, in any threads, may share one.

    With "auto", what fails is logged and the next choice is tried. What is named is never swapped.
    `backend` may also be a `Backend` of the caller's own, which is used as it is, unchecked.
    """

    def __init__(
        self,
        plan: Plan | str | os.PathLike[str] | None = None,
        *,
        backend: str | Backend = "auto",
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        max_batch: int = 32,
    ) -> None:
        self.plan = plan if isinstance(plan, Plan) else read_plan(plan)
        if not isinstance(backend, Backend):
            backend = load_best(self.plan, Request(backend, str(device), precision, threads, max_batch))
        self._backend = backend
        # The plan's, without a narrow search crop that this backend would not run.
        self.geometry = (
            self.plan.geometry if backend.runs_narrow else replace(self.plan.geometry, narrow_size=0)
        )
        self._refusal: str | None = None  # why it can no longer be used
        self._calls = 0  # in progress; the last to end frees a backend that was closed meanwhile
        self._lock = threading.RLock()
        _models.add(self)

    def require_open(self) -> None:
        if self._refusal:
            raise InputError(self._refusal)

    @property
    def backend(self) -> Backend:
        self.require_open()
        return self._backend

    def __str__(self) -> str:
        backend = self._backend
        where = f"{backend.device}, {backend.precision}"
        return f"{self.plan.model} on {backend.name} ({backend.form} form), {where}"

    def template(self, window: Window) -> np.ndarray:
        """The features that the network keeps of a target, in a type and order that suit the backend."""
        self._begin_call()
        try:
            return self._backend.template(window)
        finally:
            self._end_call()

    def search(
        self, windows: Sequence[Window], templates: Sequence[np.ndarray], narrow: bool = False
    ) -> Maps:
        """The network's maps for each window and its target's template features.

        With `narrow`, the windows are resized to `geometry.narrow_size`, which must not be 0.
        """
        self._begin_call()
        try:
            return (self._backend.search_narrow if narrow else self._backend.search)(windows, templates)
        finally:
            self._end_call()

    def _begin_call(self) -> None:
        with self._lock:
            self.require_open()
            self._calls += 1

    def _end_call(self) -> None:
        with self._lock:
            self._calls -= 1
            if self._refusal and not self._calls:
                self._backend.close()

    def close(self) -> None:
        """Free the device's memory. Calls that other threads have begun finish first."""
        with self._lock:
            if not self._refusal:
                self._refusal = "the model is closed; load it again"
                if not self._calls:
                    self._backend.close()

    def _after_fork(self) -> None:
        self._lock, self._calls = threading.RLock(), 0
        if not self._refusal and not self._backend.restart_after_fork():
            abandon(self._backend)
            self._refusal = (
                f"{self._backend.name} on {self._backend.device} does not survive a fork; "
                "start the process with multiprocessing's spawn method, and load the model there"
            )

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _after_fork() -> None:
    for model in _models:
        model._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
