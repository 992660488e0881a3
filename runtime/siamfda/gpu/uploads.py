"""Getting windows to the crop kernel with as few bytes copied as can be."""

from collections.abc import Sequence

import numpy as np

from siamfda.frames import ArrayFrame, Window
from siamfda.gpu.device import Device
from siamfda.gpu.frames import DeviceFrame
from siamfda.gpu.launches import WINDOW

# A larger window has over four times a search crop's pixels, so resizing it on the host copies less.
UPLOAD_PIXELS = 512 * 512
BLANK = (0, (0, 0, 0), 0, 0, 0, 0, 1, (0, 0, 0))  # reads no memory


class WindowUploads:
    def __init__(self, device: Device, slots: int, crop_size: int) -> None:
        self.device = device
        self.table = device.pinned((slots,), WINDOW)
        self.table[:] = BLANK
        self.table_address = device.allocate(self.table.nbytes)
        self.staging = device.pinned((slots * max(UPLOAD_PIXELS, crop_size**2) * 3,), np.uint8)
        self.staging_address = device.allocate(self.staging.nbytes)

    def enqueue_table(self, batch: int) -> int:
        """Queue the copy of the windows' geometry, and return where it goes. A CUDA graph may hold this."""
        self.device.upload(self.table_address, self.table[:batch])
        return self.table_address

    def send(self, windows: Sequence[Window], size: int) -> None:
        self.table[len(windows) :] = BLANK  # an old entry could point into a frame that has been freed
        used = 0
        for slot, window in enumerate(windows):
            frame, (_, left, top, side, fill) = window.frame, window
            if isinstance(frame, DeviceFrame) and frame.gpu == self.device.index:
                self.table[slot] = (
                    frame.address,
                    frame.strides,
                    frame.width,
                    frame.height,
                    left,
                    top,
                    side,
                    fill,
                )
                continue
            bounds = window.visible()
            if (
                bounds
                and isinstance(frame, ArrayFrame)
                and (bounds[2] - bounds[0]) * (bounds[3] - bounds[1]) <= UPLOAD_PIXELS
            ):
                pixels, left, top = frame.region(*bounds), left - bounds[0], top - bounds[1]
            else:
                pixels, left, top, side = window.crop(size), 0, 0, size
            staged = self.staging[used : used + pixels.size].reshape(pixels.shape)
            staged[...] = pixels
            self.device.upload(
                self.staging_address + used, staged
            )  # at once, to overlap the next window's copy
            height, width, _ = pixels.shape
            self.table[slot] = (
                self.staging_address + used,
                (3 * width, 3, 1),
                width,
                height,
                left,
                top,
                side,
                fill,
            )
            used += pixels.size
