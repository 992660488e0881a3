"""Getting windows to the crop kernel with as few bytes copied as can be."""

import itertools
from collections.abc import Sequence
from operator import attrgetter

import cv2
import numpy as np

from siamfda.frames import MAX_FRAME_SIDE, ArrayFrame, Bounds, Frame, Window
from siamfda.gpu.device import Device
from siamfda.gpu.frames import DeviceFrame
from siamfda.gpu.launches import WINDOW

# A larger window has over four times a search crop's pixels, so resizing it on the host copies less.
UPLOAD_PIXELS = 512 * 512
BLANK = WINDOW.pack(0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0)  # reads no memory


def _one_region(windows: list[Window]) -> Bounds | None:
    """What holds all that the windows show, if that is no more to upload than each of them alone."""
    left, top, right, bottom, apart = MAX_FRAME_SIDE, MAX_FRAME_SIDE, 0, 0, 0
    for x0, y0, x1, y1 in filter(None, map(Window.visible, windows)):
        left, top, right, bottom = min(left, x0), min(top, y0), max(right, x1), max(bottom, y1)
        apart += min((x1 - x0) * (y1 - y0), UPLOAD_PIXELS)
    return (left, top, right, bottom) if (right - left) * (bottom - top) <= apart else None


class WindowUploads:
    """One buffer at `address`: the table of windows that the crop kernel reads, and then their pixels."""

    def __init__(self, device: Device, slots: int, crop_size: int) -> None:
        self.device, self.header = device, slots * WINDOW.size
        self.staging = device.pinned((self.header + slots * max(UPLOAD_PIXELS, crop_size**2) * 3,), np.uint8)
        self.table = self.staging.data[: self.header]
        self.table[:] = BLANK * slots
        self.address = device.constant(self.staging)
        self.used = self.head = self.header

    def send(self, windows: Sequence[Window], size: int) -> None:
        self.used = self.head = self.header  # up to `head`, pixels travel with the table
        entries = []
        for frame, group in itertools.groupby(windows, attrgetter("frame")):
            entries += self._entries(frame, list(group), size)
        # An old entry could point into a frame that has been freed.
        self.table[:] = b"".join(entries) + BLANK * (self.header // WINDOW.size - len(entries))
        self.device.upload(self.address, self.staging[: self.head])

    def _entries(self, frame: Frame, windows: list[Window], size: int) -> list[bytes]:
        x = y = 0
        if isinstance(frame, DeviceFrame) and frame.gpu == self.device.index:
            picture = frame.address, *frame.strides, frame.width, frame.height
        elif isinstance(frame, ArrayFrame) and (bounds := _one_region(windows)):
            picture, (x, y, _, _) = self._stage(frame.region(*bounds)), bounds
        elif len(windows) > 1:
            return [entry for window in windows for entry in self._entries(frame, [window], size)]
        else:
            return [WINDOW.pack(*self._stage(windows[0].crop(size)), 0, 0, size, 0, 0, 0)]
        return [WINDOW.pack(*picture, left - x, top - y, side, *fill) for _, left, top, side, fill in windows]

    def _stage(self, pixels: np.ndarray) -> tuple[int, ...]:
        start, (height, width, _) = self.used, pixels.shape
        self.used += pixels.size
        staged = self.staging[start : self.used]
        # OpenCV spreads a conversion over the cores, and not a plain copy. A stride of -1 undoes it.
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, staged.reshape(pixels.shape))
        if start == self.header:
            self.head = self.used
        else:  # at once, to overlap the next window's copy
            self.device.upload(self.address + start, staged)
        return self.address + start + 2, 3 * width, 3, -1, width, height
