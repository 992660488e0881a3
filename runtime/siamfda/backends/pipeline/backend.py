"""What cuDNN and TensorRT share: upload the windows, replay one CUDA graph, read the maps."""

import bisect
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from siamfda.backends.base import Backend, Maps, Request
from siamfda.backends.pipeline.uploads import WindowUploads
from siamfda.cuda.device import Current, Device
from siamfda.cuda.kernels import Kernels
from siamfda.errors import InputError
from siamfda.frames.base import Window
from siamfda.graphs.editing import parse, shapes
from siamfda.plan import Plan

MIDDLE_BATCH = 4  # twice, it makes the windows of a lost target


class Program(ABC):
    """One of a plan's graphs, ready to run at some batch sizes. Samples lie end to end in each buffer."""

    addresses: dict[str, int]  # of its inputs and outputs, by name

    @abstractmethod
    def enqueue(self, batch: int) -> None:
        """Queue it on the device's stream, allocating nothing."""


def split_batch(count: int, sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    """How many windows to run at which prepared size. A size is padded only if it is over half full."""
    while count:
        size = sizes[bisect.bisect_left(sizes, 2 * count) - 1]
        yield min(count, size), size
        count -= min(count, size)


class Pipeline(Backend):
    """A subclass sets the attributes below in `choose`, and makes each graph's program in `prepare`."""

    dtype: Any  # of the crop and the kernels; the maps are float32
    channels_last: bool

    @abstractmethod
    def choose(self, plan: Plan, request: Request) -> None: ...

    @abstractmethod
    def prepare(self, plan: Plan, graph: str, batch_sizes: tuple[int, ...]) -> Program: ...

    def __init__(self, plan: Plan, request: Request) -> None:
        self.gpu = Device(request.gpu or 0)
        self._release = weakref.finalize(self, self.gpu.close)
        self._release.atexit = False  # by then the driver may be gone
        self.device, self.gpu_count = f"cuda:{self.gpu.index} ({self.gpu.name})", self.gpu.count
        self.batch_sizes = tuple(sorted({1, min(MIDDLE_BATCH, request.max_batch), request.max_batch}))
        self.engines: dict[str, bytes] = {}
        self._lock = threading.Lock()
        try:
            with self.gpu.current():
                self.choose(plan, request)
                self._set_up(plan)
        except BaseException:
            self.close()
            raise

    def _set_up(self, plan: Plan) -> None:
        gpu, geometry, largest = self.gpu, plan.geometry, self.batch_sizes[-1]
        self.geometry, self.kernels = geometry, Kernels(gpu, self.dtype)
        channels, side, _ = shapes(parse(plan.graphs["template"]))["kernels"]
        self._uploads = WindowUploads(gpu, largest, max(geometry.search_size, geometry.template_size))
        shape = (side, side, channels) if self.channels_last else (channels, side, side)
        self._kernels_in, self._kernels_out = (
            gpu.pinned((largest, *shape), self.dtype),
            gpu.pinned((1, *shape), self.dtype),
        )
        self._resident: list[np.ndarray | None] = [None] * largest
        self.maps = Maps(
            *(
                gpu.pinned((largest, depth, geometry.map_size, geometry.map_size), np.float32)
                for depth in (1, 4)
            )
        )

        template, search = (
            self.prepare(plan, "template", (1,)),
            self.prepare(plan, "search", self.batch_sizes),
        )
        self._kernels_address = search.addresses["kernels"]
        self._replay_template = self._capture(
            template, "template", geometry.template_size, {"kernels": self._kernels_out}, 1
        )
        capture = partial(self._capture, search, "search", geometry.search_size, self.maps._asdict())
        self._replay_search = {batch: capture(batch) for batch in self.batch_sizes}

    def _capture(
        self, program: Program, name: str, size: int, outputs: dict[str, np.ndarray], batch: int
    ) -> Callable[[], None]:
        def enqueue() -> None:
            crop = self.kernels.launches.crop(size, planar=not self.channels_last)
            self.kernels.launch(crop, [self._uploads.address, program.addresses[name]], batch)
            program.enqueue(batch)
            for output, array in outputs.items():
                if program.addresses[output] != array.ctypes.data:
                    self.gpu.download(array[:batch], program.addresses[output])

        return self.gpu.capture(enqueue)

    def _current(self) -> Current:
        if not self._release.alive:
            raise InputError("the model is closed; load it again")
        return self.gpu.current()

    def template(self, window: Window) -> np.ndarray:
        with self._lock, self._current():
            self._uploads.send([window], self.geometry.template_size)
            self._replay_template()
            self.gpu.wait()
            # Kept as the device stores them, so that sending them is a plain copy.
            kernels = self._kernels_out.copy()
        return kernels.transpose(0, 3, 1, 2) if self.channels_last else kernels

    def search(self, windows: Sequence[Window], kernels: Sequence[np.ndarray]) -> Maps:
        with self._lock, self._current():
            parts, done = [], 0
            for count, batch in split_batch(len(windows), self.batch_sizes):
                self._send_kernels(kernels[done : done + count])
                self._uploads.send(windows[done : done + count], self.geometry.search_size)
                self._replay_search[batch]()
                self.gpu.wait()
                parts.append(Maps(self.maps.cls[:count].copy(), self.maps.loc[:count].copy()))
                done += count
        return Maps.joined(parts)

    def _send_kernels(self, kernels: Sequence[np.ndarray]) -> None:
        """A target usually has the same slot as in the last frame, and then nothing is sent."""
        for slot, wanted in enumerate(kernels):
            if self._resident[slot] is not wanted:
                staged = self._kernels_in[slot]
                staged[...] = wanted[0].transpose(1, 2, 0) if self.channels_last else wanted[0]
                self.gpu.upload(self._kernels_address + slot * staged.nbytes, staged)
                self._resident[slot] = wanted

    def close(self) -> None:
        with self._lock:
            self._release()
