"""A plan loaded on the best backend that works."""

import logging
import os
import shutil
from collections.abc import Sequence

import numpy as np

from siamfda.backends.base import Backend
from siamfda.backends.loading import candidates, load
from siamfda.choice import Box, Chooser, Match, Probe, template_crop
from siamfda.errors import (
    BackendError,
    DeviceError,
    InputError,
    NotInstalledError,
    NotOfferedError,
    SiamFDAError,
)
from siamfda.frames import Window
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
        self._choose = Chooser(self.plan.geometry)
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

    @property
    def backend(self) -> Backend:
        if self._backend is None:
            raise InputError("the model is closed; load it again")
        return self._backend

    def __str__(self) -> str:
        backend = self.backend
        where = f"{backend.device}, {backend.precision}"
        return f"{self.plan.model} on {backend.name} ({backend.form} form), {where}"

    def kernels(self, window: Window, box: Box) -> np.ndarray:
        """What the network keeps of the target that is in `box`, from a template of `window`."""
        if self.plan.geometry.fade:
            window = Window.whole(template_crop(window, box, self.plan.geometry))
        return self.backend.template(window)

    def match(self, questions: Sequence[tuple[Probe, np.ndarray]]) -> list[Match]:
        """The best match in each probe's window for its target's kernels."""
        backend = self.backend
        if not questions:
            return []
        probes, kernels = zip(*questions, strict=True)
        return self._choose(backend.search([probe.window for probe in probes], kernels), probes)

    def close(self) -> None:
        """Free the device's memory."""
        backend, self._backend = self._backend, None
        if backend is not None:
            backend.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
