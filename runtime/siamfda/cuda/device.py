"""One GPU through the CUDA driver, in its primary context, which torch, CuPy and TensorRT share."""

import ctypes
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver

from siamfda.cuda.presence import NO_DRIVER
from siamfda.errors import BackendError, DeviceError, NotInstalledError, OutOfMemoryError

TIMING_REPEATS, TIMING_ROUNDS = 10, 3
CAPTURE_ATTEMPTS = 3
# Waiting for a whole context breaks any capture in it, so our own waits and captures take turns.
capture_lock = threading.RLock()


class CaptureError(DeviceError):
    """Work that runs, but that could not be recorded as a CUDA graph."""


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """A driver function's result, or its error raised."""
    status, *results = function(*arguments)
    if not status:
        return results[0] if results else None
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise OutOfMemoryError("the GPU is out of memory; free some, or load with a smaller max_batch")
    raise DeviceError(f"{function.__name__} failed with {status.name}; run fda-check")


def gpu_count() -> int:
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise NotInstalledError(NO_DRIVER) from None
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        raise NotInstalledError("no NVIDIA GPU is visible; check CUDA_VISIBLE_DEVICES, or use --device cpu")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise BackendError(f"the NVIDIA driver did not start ({status.name}); reinstall it, or reboot")
    return int(call(driver.cuDeviceGetCount))


class Current:
    """Makes a context this thread's while it is entered."""

    def __init__(self, context: Any) -> None:
        self.context = context

    def __enter__(self) -> None:
        call(driver.cuCtxPushCurrent, self.context)

    def __exit__(self, *_: object) -> None:
        driver.cuCtxPopCurrent()


class Gpu(NamedTuple):
    number: int
    name: str
    sm: int  # the compute capability: 90 for 9.0
    driver_version: int

    @property
    def fast_fp16(self) -> bool:
        return self.sm >= 53 and self.sm != 61


def identify(number: int) -> Gpu:
    """What a GPU is, without the cost of a context on it."""
    if number >= (count := gpu_count()):
        raise BackendError(f"there is no cuda:{number}; choose from cuda:0 to cuda:{count - 1}")
    handle, attribute = call(driver.cuDeviceGet, number), driver.CUdevice_attribute
    name = call(driver.cuDeviceGetName, 128, handle).split(b"\0")[0].decode()
    major = call(driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle)
    minor = call(driver.cuDeviceGetAttribute, attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle)
    return Gpu(number, name, 10 * major + minor, call(driver.cuDriverGetVersion))


class Device:
    """Owns all that it makes until `close`. Its methods need `current` to be entered."""

    def __init__(self, index: int) -> None:
        self.index, self.name, self.sm, self.driver_version = identify(index)
        self.handle = call(driver.cuDeviceGet, index)
        self.context = call(driver.cuDevicePrimaryCtxRetain, self.handle)
        self.owned = ExitStack()
        self.disturbed = False  # whether another thread has broken a capture, and so may spoil timings
        with self.current():
            self.stream = self.new_stream()

    def current(self) -> Current:
        return Current(self.context)

    def own(self, resource: Any, release: Callable[[Any], object]) -> Any:
        self.owned.callback(release, resource)
        return resource

    def new_stream(self) -> int:
        flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING
        return int(self.own(call(driver.cuStreamCreate, flags), driver.cuStreamDestroy))

    def new_event(self, timed: bool = False) -> Any:
        flags = 0 if timed else driver.CUevent_flags.CU_EVENT_DISABLE_TIMING
        return self.own(call(driver.cuEventCreate, flags), driver.cuEventDestroy)

    def allocate(self, size: int) -> int:
        """Zeroed, so that a batch's padding never holds NaN or a wild pointer."""
        address = int(self.own(call(driver.cuMemAlloc, max(size, 1)), driver.cuMemFree))
        call(driver.cuMemsetD8Async, address, 0, max(size, 1), self.stream)
        return address

    def pinned(self, shape: tuple[int, ...], dtype: Any, channels_last: bool = False) -> np.ndarray:
        """Host memory that the GPU copies without staging. The array dies with the device.

        With `channels_last`, an array of shape [N, C, H, W] lies in memory as [N, H, W, C].
        """
        if channels_last:
            return self.pinned((shape[0], *shape[2:], shape[1]), dtype).transpose(0, 3, 1, 2)
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        address = int(self.own(call(driver.cuMemHostAlloc, size, 0), driver.cuMemFreeHost))
        array = np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)
        array[...] = np.zeros((), dtype)
        return array

    def upload(self, address: int, array: np.ndarray) -> None:
        """Queue a copy of the memory of an array with no gaps, which must stay as it is until `wait`."""
        self.copy_in(address, array.ctypes.data, array.nbytes)

    def copy_in(self, address: int, source: int, size: int) -> None:
        call(driver.cuMemcpyHtoDAsync, address, source, size, self.stream)

    def download(self, array: np.ndarray, address: int) -> None:
        call(driver.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, self.stream)

    def constant(self, array: np.ndarray) -> int:
        array = np.ascontiguousarray(array)
        address = self.allocate(array.nbytes)
        self.upload(address, array)
        self.wait()
        return address

    def wait(self) -> None:
        call(driver.cuStreamSynchronize, self.stream)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Run `enqueue` once to warm it up, and again into a CUDA graph. Returns what replays that."""
        enqueue()
        self.wait()
        for attempt in range(CAPTURE_ATTEMPTS):
            try:
                graph = self._record(enqueue)
            except DeviceError as error:  # another thread's device-wide wait breaks a capture
                cause = str(error).partition(";")[0]
                continue
            self.disturbed |= attempt > 0
            executable = self.own(call(driver.cuGraphInstantiate, graph, 0), driver.cuGraphExecDestroy)
            return partial(call, driver.cuGraphLaunch, executable, self.stream)
        raise CaptureError(f"a CUDA graph could not be recorded ({cause}); run fda-check")

    def _record(self, enqueue: Callable[[], None]) -> Any:
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        with capture_lock:
            call(driver.cuStreamBeginCapture, self.stream, mode)
            try:
                enqueue()
            except BaseException:
                driver.cuStreamEndCapture(self.stream)
                raise
            return self.own(call(driver.cuStreamEndCapture, self.stream), driver.cuGraphDestroy)

    def seconds(self, enqueue: Callable[[], None]) -> float:
        """GPU time of one `enqueue`, measured in a graph so that Python's launch cost stays out."""

        def repeatedly() -> None:
            for _ in range(TIMING_REPEATS):
                enqueue()

        outer, self.owned = self.owned, ExitStack()
        try:
            with self.owned:
                replay, start, end = self.capture(repeatedly), self.new_event(True), self.new_event(True)
                milliseconds = []
                for _ in range(TIMING_ROUNDS):  # the first is cold, and another program may disturb any
                    call(driver.cuEventRecord, start, self.stream)
                    replay()
                    call(driver.cuEventRecord, end, self.stream)
                    self.wait()
                    milliseconds.append(float(call(driver.cuEventElapsedTime, start, end)))
                return min(milliseconds) / 1000 / TIMING_REPEATS
        finally:
            self.owned = outer

    def close(self) -> None:
        if self.context is not None:
            with self.current():
                driver.cuStreamSynchronize(self.stream)
                self.owned.close()
            driver.cuDevicePrimaryCtxRelease(self.handle)
            self.context = None
