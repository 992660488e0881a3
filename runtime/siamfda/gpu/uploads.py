"""Getting windows to the crop kernel with as few bytes copied as can be."""

import itertools
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from siamfda.frames import ArrayFrame, Bounds, Frame, Window
from siamfda.gpu.device import Device
from siamfda.gpu.frames import DeviceFrame
from siamfda.gpu.launches import WINDOW

# A larger window has over four times a search crop's pixels, so resizing it on the host copies less.
UPLOAD_PIXELS = 512 * 512
BLANK = (0, (0, 0, 0), 0, 0, 0, 0, 1, (0, 0, 0))  # reads no memory


def _area(bounds: Bounds | None) -> int:
    return (bounds[2] - bounds[0]) * (bounds[3] - bounds[1]) if bounds else 0


class WindowUploads:
    """One buffer at `address`: the table of windows that the crop kernel reads, and then their pixels."""

    def __init__(self, device: Device, slots: int, crop_size: int) -> None:
        self.device, header = device, slots * WINDOW.itemsize
        self.staging = device.pinned((header + slots * max(UPLOAD_PIXELS, crop_size**2) * 3,), np.uint8)
        self.table = self.staging[:header].view(WINDOW)
        self.table[:] = BLANK
        self.address = device.constant(self.staging)
        self.used, self.head, self.rows = header, header, 0

    def send(self, windows: Sequence[Window], size: int) -> None:
        if len(windows) < self.rows:  # an old entry could point into a frame that has been freed
            self.table[len(windows) : self.rows] = BLANK
        self.used, self.rows = self.table.nbytes, len(windows)
        self.head = self.used  # where the bytes that travel with the table end
        slot = 0
        for frame, group in itertools.groupby(windows, attrgetter("frame")):
            for entry in self._entries(frame, list(group), size):
                self.table[slot] = entry
                slot += 1
        self.device.upload(self.address, self.staging[: self.head])

    def _entries(self, frame: Frame, windows: list[Window], size: int) -> list[tuple[Any, ...]]:
        if isinstance(frame, DeviceFrame) and frame.gpu == self.device.index:
            return [
                (frame.address, frame.strides, frame.width, frame.height, *window[1:]) for window in windows
            ]
        visible = [window.visible() for window in windows]
        if isinstance(frame, ArrayFrame) and (parts := [bounds for bounds in visible if bounds]):
            lefts, tops, rights, bottoms = zip(*parts, strict=True)
            x, y, *_ = whole = min(lefts), min(tops), max(rights), max(bottoms)
            if _area(whole) <= sum(min(_area(bounds), UPLOAD_PIXELS) for bounds in parts):  # they overlap
                picture = self._stage(frame.region(*whole))
                return [(*picture, left - x, top - y, side, fill) for _, left, top, side, fill in windows]
        if len(windows) > 1:
            return [entry for window in windows for entry in self._entries(frame, [window], size)]
        return [(*self._stage(windows[0].crop(size)), 0, 0, size, windows[0].fill)]

    def _stage(self, pixels: np.ndarray) -> tuple[Any, ...]:
        start, (height, width, _) = self.used, pixels.shape
        self.used += pixels.size
        staged = self.staging[start : self.used]
        staged.reshape(pixels.shape)[...] = pixels
        if start == self.table.nbytes:
            self.head = self.used
        else:  # at once, to overlap the next window's copy
            self.device.upload(self.address + start, staged)
        return self.address + start, (3 * width, 3, 1), width, height
