"""A frame that is already on a GPU: anything with `__cuda_array_interface__`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cv2
import numpy as np
from cuda.bindings import driver

from siamfda.cuda.device import Current, call, capture_lock, gpu_count
from siamfda.errors import DeviceError, InputError
from siamfda.frames.base import ArrayFrame, Frame, check_layout, thumbnail_size


class DeviceFrame(Frame):
    """`address` is that of the first pixel's blue, and `strides` lead from blue to red."""

    def __init__(self, array: Any, rgb: bool = False) -> None:
        interface = array.__cuda_array_interface__
        shape = tuple(interface["shape"])
        check_layout(shape, np.dtype(interface["typestr"]))
        self.array, self.address = array, int(interface["data"][0])
        self.height, self.width, self.channels = (*shape, 1)[:3]
        strides = interface.get("strides") or (self.width * self.channels, self.channels, 1)
        self.strides = (*strides[:2], strides[2] if self.channels > 1 else 0)
        if min(self.strides) < 0:
            raise InputError("the CUDA frame has a negative stride; pass a contiguous copy")
        if rgb and self.channels > 1:  # this leaves out any alpha
            self.address += 2 * self.strides[2]
            self.channels, self.strides = 3, (*self.strides[:2], -self.strides[2])
        gpu_count()  # starts the driver
        kinds = driver.CUpointer_attribute
        self.gpu: int = call(
            driver.cuPointerGetAttribute, kinds.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, self.address
        )
        # pycuda has a context of its own. Memory from a pool has none, and any on its GPU can read it.
        self.context = call(driver.cuPointerGetAttribute, kinds.CU_POINTER_ATTRIBUTE_CONTEXT, self.address)
        self._wait_for_writer(interface.get("stream"))

    def _wait_for_writer(self, stream: int | None) -> None:
        """torch and pycuda name no stream, though one of theirs may still be writing the frame."""
        with self._in_its_context():
            if stream:
                call(driver.cuStreamSynchronize, stream)
            else:
                with capture_lock:
                    call(driver.cuCtxSynchronize)

    def readable_in(self, gpu: int, context: Any) -> bool:
        """Whether a kernel that runs there can read the frame where it is."""
        return gpu == self.gpu and int(self.context) in (0, int(context))

    @contextmanager
    def _in_its_context(self) -> Iterator[None]:
        if int(self.context):
            with Current(self.context):
                yield
            return
        handle = call(driver.cuDeviceGet, self.gpu)
        primary = call(driver.cuDevicePrimaryCtxRetain, handle)
        try:
            with Current(primary):
                yield
        finally:
            driver.cuDevicePrimaryCtxRelease(handle)

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        shape = (bottom - top, right - left, self.channels)
        reaches = [(count - 1) * stride for count, stride in zip(shape, self.strides, strict=True)]
        before = max(-reaches[2], 0)  # an RGB frame's red lies before its address
        span = np.empty(1 + sum(map(abs, reaches)), np.uint8)
        with self._in_its_context():
            first = self.address + top * self.strides[0] + left * self.strides[1] - before
            call(driver.cuMemcpyDtoH, span.ctypes.data, first, span.nbytes)
        return ArrayFrame(np.ndarray(shape, np.uint8, span, before, self.strides)).pixels()

    def thumbnail(self, step: int, colour: bool = False) -> np.ndarray:
        """Downloads only the one or two rows at the middle of each row of cells."""
        columns, rows = thumbnail_size(self, step)
        if min(self.width, self.height) >= step and self.strides[0] >= self.width * self.strides[1]:
            with suppress(DeviceError):
                middles = [self._rows(first, step, rows) for first in sorted({(step - 1) // 2, step // 2})]
                kept = np.stack(middles, 1).reshape(-1, self.width, self.channels)[:, : columns * step]
                return ArrayFrame(cv2.resize(kept, (columns, rows))).thumbnail(1, colour)
        return super().thumbnail(step, colour)

    def _rows(self, first: int, step: int, count: int) -> np.ndarray:
        """[count, width, channels] of every `step`th row."""
        row, pixel, channel = self.strides
        start = self.address + first * row
        if abs(channel) >= pixel:  # separate planes
            span = (self.width - 1) * pixel + 1
            planes = [
                self._copy(start + index * channel, step * row, span, count) for index in range(self.channels)
            ]
            return np.dstack(planes)[:, ::pixel]
        reach = (self.channels - 1) * channel
        before, span = max(-reach, 0), (self.width - 1) * pixel + abs(reach) + 1
        copied = self._copy(start - before, step * row, span, count)
        return np.ndarray(
            (count, self.width, self.channels), np.uint8, copied, before, (span, pixel, channel)
        )

    def _copy(self, address: int, pitch: int, span: int, count: int) -> np.ndarray:
        """`count` runs of `span` bytes, which start `pitch` apart."""
        runs, copy, kinds = np.empty((count, span), np.uint8), driver.CUDA_MEMCPY2D(), driver.CUmemorytype
        copy.srcMemoryType, copy.srcDevice, copy.srcPitch = kinds.CU_MEMORYTYPE_DEVICE, address, pitch
        copy.dstMemoryType, copy.dstHost, copy.dstPitch = kinds.CU_MEMORYTYPE_HOST, runs.ctypes.data, span
        copy.WidthInBytes, copy.Height = span, count
        with self._in_its_context():
            call(driver.cuMemcpy2D, copy)
        return runs
