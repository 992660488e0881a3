"""A plan loaded on the best backend that works."""

import logging
import os
import shutil
from collections.abc import Sequence

import numpy as np

from siamfda.backends.base import Backend, Maps
from siamfda.backends.loading import candidates, load
from siamfda.errors import (
    BackendError,
    DeviceError,
    InputError,
    NotInstalledError,
    NotOfferedError,
    SiamFDAError,
)
from siamfda.frames.base import Window
from siamfda.plan import Plan, read_plan

log = logging.getLogger(__name__)


def _most_telling(failures: list[SiamFDAError]) -> SiamFDAError:
    """The first from a backend that is there, or else the one about the easiest backend to install."""
    present = [error for error in failures if not isinstance(error, NotInstalledError)]
    return present[0] if present else failures[min(1, len(failures) - 1)]


class Model:
    """Any number of trackers, in any threads, may share one.

    With "auto", what fails is logged and the next choice is tried. What is named is never swapped.
    """

    def __init__(
        self,
        plan: Plan | str | os.PathLike[str] | None = None,
        *,
        backend: str = "auto",
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        max_batch: int = 32,
    ) -> None:
        choices = candidates(backend, device, precision, threads, max_batch)
        self.plan = plan if isinstance(plan, Plan) else read_plan(plan)
        self._backend: Backend | None = None
        failures: list[SiamFDAError] = []
        for name, request in choices:
            try:
                self._backend = load(name, self.plan, request)
                break
            except (BackendError, DeviceError) as error:
                failures.append(error)
        else:
            raise _most_telling(failures)
        # On a machine with no NVIDIA driver, the want of GPU libraries is no news.
        gpu_idle = self._backend.device == "cpu" and failures and shutil.which("nvidia-smi")
        news = (
            str(error)
            for error in failures
            if gpu_idle or not isinstance(error, NotInstalledError | NotOfferedError)
        )
        for message in dict.fromkeys(news):
            log.warning("passed over: %s", message)

    def require_open(self) -> Backend:
        if self._backend is None:
            raise InputError("the model is closed; load it again")
        return self._backend

    @property
    def backend(self) -> Backend:
        return self.require_open()

    def __str__(self) -> str:
        backend = self.backend
        where = f"{backend.device}, {backend.precision}"
        return f"{self.plan.model} on {backend.name} ({backend.form} form), {where}"

    def template(self, window: Window) -> np.ndarray:
        """The features that the network keeps of a target, in a type and order that suit the backend."""
        return self.backend.template(window)

    def search(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        """The network's maps for each window and its target's template features."""
        return self.backend.search(windows, templates)

    def close(self) -> None:
        """Free the device's memory."""
        backend, self._backend = self._backend, None
        if backend is not None:
            backend.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
