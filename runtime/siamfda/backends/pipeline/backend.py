"""What cuDNN and TensorRT share: upload the windows, replay one CUDA graph, read the maps."""

import logging
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from siamfda.backends.base import Backend, Maps, Setup
from siamfda.backends.batches import prepared_sizes, split_batch
from siamfda.backends.pipeline.crops import working_crops
from siamfda.cuda.device import CaptureError, Current, Device, gpu_count
from siamfda.cuda.kernels import Kernels
from siamfda.errors import InputError
from siamfda.frames.base import Window
from siamfda.plan import TEMPLATE_FEATURES, Plan

log = logging.getLogger(__name__)


class Program(ABC):
    """One of a plan's graphs, ready to run at some batch sizes. Samples lie end to end in each buffer."""

    addresses: dict[str, int]  # of its inputs on the device, by name
    results: dict[str, np.ndarray]  # its outputs, [N, C, H, W] in pinned host memory, by name

    @abstractmethod
    def enqueue(self, batch: int) -> None:
        """Queue all that fills `results` on the device's stream, allocating nothing."""


class Pipeline(Backend):
    """A subclass says how its graphs' inputs are stored, and makes each graph's program in `prepare`."""

    channels_last: bool

    @abstractmethod
    def prepare(self, plan: Plan, graph: str, batch_sizes: tuple[int, ...]) -> Program: ...

    def __init__(self, plan: Plan, setup: Setup, dtype: type) -> None:
        """`dtype` is that of the crops and the template features. The maps are always float32."""
        self.setup, self.precision, self.form = setup, setup.precision, setup.form
        self.gpu = Device(setup.gpu or 0)
        self._release = weakref.finalize(self, self.gpu.close)
        self._release.atexit = False  # by then the driver may be gone
        self.device, self.gpu_count = f"cuda:{self.gpu.index} ({self.gpu.name})", gpu_count()
        self.geometry, self.batch_sizes = plan.geometry, prepared_sizes(setup.max_batch)
        self.builds: dict[str, bytes] = {}
        self._lock = threading.Lock()
        try:
            with self.gpu.current():
                self._set_up(plan, dtype)
        except BaseException:
            self.close()
            raise

    def _set_up(self, plan: Plan, dtype: type) -> None:
        slots, sizes = self.batch_sizes[-1], (plan.geometry.template_size, plan.geometry.search_size)
        self.kernels = Kernels(self.gpu, dtype)
        self._crops = working_crops(self.kernels, self.channels_last, slots, sizes)
        self._template = self.prepare(plan, "template", (1,))
        self._search = self.prepare(plan, "search", self.batch_sizes)
        shape = self._template.results[TEMPLATE_FEATURES].shape[1:]
        self._staged_templates = self.gpu.pinned((slots, *shape), dtype, self.channels_last)
        self._sent_templates: list[np.ndarray | None] = [None] * slots
        self._run_template = self._capture(self._template, "template", sizes[0], 1)
        self._run_search = {
            batch: self._capture(self._search, "search", sizes[1], batch) for batch in self.batch_sizes
        }

    def _capture(self, program: Program, graph: str, size: int, batch: int) -> Callable[[], None]:
        def enqueue() -> None:
            self._crops.enqueue(program.addresses[graph], size, batch)
            program.enqueue(batch)

        try:
            return self.gpu.capture(enqueue)
        except CaptureError as error:
            log.warning("launching the %s graph's layers one by one, which is slower: %s", graph, error)
            return enqueue

    def _current(self) -> Current:
        if not self._release.alive:
            raise InputError("the model is closed; load it again")
        return self.gpu.current()

    def template(self, window: Window) -> np.ndarray:
        with self._lock, self._current():
            self._crops.send([window], self.geometry.template_size)
            self._run_template()
            self.gpu.wait()
            # Kept in the device's order, so that sending them back is a plain copy.
            return self._template.results[TEMPLATE_FEATURES].copy(order="K")

    def search(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        with self._lock, self._current():
            parts, results = [], self._search.results
            for rows, batch in split_batch(len(windows), self.batch_sizes):
                self._send_templates(templates[rows])
                self._crops.send(windows[rows], self.geometry.search_size)
                self._run_search[batch]()
                self.gpu.wait()
                count = rows.stop - rows.start
                parts.append(Maps(**{name: maps[:count].copy(order="K") for name, maps in results.items()}))
        return Maps.joined(parts)

    def _send_templates(self, templates: Sequence[np.ndarray]) -> None:
        """A target usually has the same slot as in the last frame, and then nothing is sent."""
        for slot, wanted in enumerate(templates):
            if self._sent_templates[slot] is not wanted:
                staged = self._staged_templates[slot]
                staged[...] = wanted[0]
                self.gpu.upload(self._search.addresses[TEMPLATE_FEATURES] + slot * staged.nbytes, staged)
                self._sent_templates[slot] = wanted

    def close(self) -> None:
        with self._lock:
            self._release()
