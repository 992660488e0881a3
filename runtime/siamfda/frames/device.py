"""A frame that is already on a GPU: anything with `__cuda_array_interface__`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from cuda.bindings import driver

from siamfda.cuda.device import Current, call, gpu_count
from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame, Frame, check_layout

DEFAULT_STREAM = 1  # CUDA's handle for it


class DeviceFrame(Frame):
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
        if rgb and self.channels > 1:  # read from blue to red, which leaves out any alpha
            self.address += 2 * self.strides[2]
            self.channels, self.strides = 3, (*self.strides[:2], -self.strides[2])
        gpu_count()  # starts the driver
        self.gpu: int = call(
            driver.cuPointerGetAttribute,
            driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            self.address,
        )
        with self._context():  # whoever made the frame may still be writing it
            call(driver.cuStreamSynchronize, interface.get("stream") or DEFAULT_STREAM)

    @contextmanager
    def _context(self) -> Iterator[None]:
        handle = call(driver.cuDeviceGet, self.gpu)
        try:
            with Current(call(driver.cuDevicePrimaryCtxRetain, handle)):
                yield
        finally:
            driver.cuDevicePrimaryCtxRelease(handle)

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        shape = (bottom - top, right - left, self.channels)
        reaches = [(count - 1) * stride for count, stride in zip(shape, self.strides, strict=True)]
        before = max(-reaches[2], 0)  # an RGB frame's red lies before its address
        span = np.empty(1 + sum(map(abs, reaches)), np.uint8)
        with self._context():
            first = self.address + top * self.strides[0] + left * self.strides[1] - before
            call(driver.cuMemcpyDtoH, span.ctypes.data, first, span.nbytes)
        return ArrayFrame(np.ndarray(shape, np.uint8, span, before, self.strides)).pixels()
