"""Getting windows to the crop kernel with as few bytes copied as can be."""

import itertools
import struct
from collections.abc import Sequence
from operator import attrgetter

import cv2
import numpy as np

from siamfda.cuda.device import Device
from siamfda.frames.base import MAX_FRAME_SIDE, ArrayFrame, Bounds, Frame, Subsampled, Window
from siamfda.frames.device import DeviceFrame

UPLOAD_BYTES = 3 * 512 * 512  # for one window; a larger one is quicker to resize on the host
# Interpolation reads past a region's edges, so a plane's part has up to three more rows and columns.
MARGIN_BYTES = 3 * 3 * (2 * MAX_FRAME_SIDE + 3)

# The structures of kernels/crop.cuh. An entry of the table is three planes, a colour and a place.
PLANE, COLOUR, PLACE = struct.Struct("=Q2q6i"), struct.Struct("=12fi4x"), struct.Struct("=3i3f")
BGR = COLOUR.pack(*np.eye(3, 4).flat, True)
BLANK = PLANE.pack(0, 0, 0, 0, 0, 0, 0, 1, 1) * 3 + BGR + PLACE.pack(0, 0, 1, 0, 0, 0)  # reads no memory


def _one_region(windows: list[Window], pixel_bytes: float) -> Bounds | None:
    """What holds all that the windows show, if that is no more to upload than each of them alone."""
    left, top, right, bottom, apart = MAX_FRAME_SIDE, MAX_FRAME_SIDE, 0, 0, 0.0
    for x0, y0, x1, y1 in filter(None, map(Window.visible, windows)):
        left, top, right, bottom = min(left, x0), min(top, y0), max(right, x1), max(bottom, y1)
        apart += min((x1 - x0) * (y1 - y0), UPLOAD_BYTES / pixel_bytes)
    return (left, top, right, bottom) if (right - left) * (bottom - top) <= apart else None


def _interleaved(address: int, strides: tuple[int, ...], bounds: Bounds) -> bytes:
    (row, pixel, channel), (left, top, right, bottom) = strides, bounds
    shape = row, pixel, right - left, bottom - top, left, top, 1, 1
    return b"".join([PLANE.pack(address + index * channel, *shape) for index in range(3)]) + BGR


class WindowUploads:
    """One buffer at `address`: the table of windows that the crop kernel reads, and then their pixels."""

    def __init__(self, device: Device, slots: int, crop_size: int) -> None:
        self.takes_planes = True  # else decoded video is cropped on the host
        self.device, self.slots, self.header = device, slots, slots * len(BLANK)
        self.staging = device.pinned(
            (self.header + slots * (max(UPLOAD_BYTES, 3 * crop_size**2) + MARGIN_BYTES),), np.uint8
        )
        self.table = self.staging.data[: self.header]
        self.source, self.address = self.staging.ctypes.data, device.allocate(self.staging.nbytes)
        self.send([], crop_size)  # blanks the table, which a capture reads before any frame comes
        device.wait()

    def send(self, windows: Sequence[Window], size: int) -> None:
        self.used = self.head = self.sent = self.header
        entries = []
        for frame, group in itertools.groupby(windows, attrgetter("frame")):
            entries += self._entries(frame, list(group), size)
        # An old entry could point into a frame that has been freed.
        self.table[:] = b"".join(entries) + BLANK * (self.slots - len(entries))
        self.device.copy_in(self.address, self.source, self.head)

    def _entries(self, frame: Frame, windows: list[Window], size: int) -> list[bytes]:
        yuv = frame.subsampled if self.takes_planes else None
        if isinstance(frame, DeviceFrame) and frame.readable_in(self.device.index, self.device.context):
            picture = _interleaved(frame.address, frame.strides, (0, 0, frame.width, frame.height))
        elif isinstance(frame, ArrayFrame) and (bounds := _one_region(windows, 3)):
            picture = self._stage_bgr(frame.region(*bounds), bounds)
        elif yuv and (bounds := _one_region(windows, yuv.pixel_bytes)):
            picture = self._stage_yuv(yuv, bounds)
            return [picture + PLACE.pack(*window[1:4], *yuv.levels(window.fill)) for window in windows]
        elif len(windows) > 1:
            return [entry for window in windows for entry in self._entries(frame, [window], size)]
        else:
            return [
                self._stage_bgr(windows[0].crop(size), (0, 0, size, size)) + PLACE.pack(0, 0, size, 0, 0, 0)
            ]
        return [picture + PLACE.pack(left, top, side, *fill) for _, left, top, side, fill in windows]

    def _reserve(self, like: np.ndarray) -> tuple[int, np.ndarray]:
        start, self.used = self.used, self.used + like.size
        return self.address + start, self.staging[start : self.used].reshape(like.shape)

    def _flush(self) -> None:
        """The first picture travels with the table. Others leave at once, to overlap the next one's copy."""
        if self.sent == self.header:
            self.head = self.used
        else:
            self.device.copy_in(self.address + self.sent, self.source + self.sent, self.used - self.sent)
        self.sent = self.used

    def _stage_bgr(self, pixels: np.ndarray, bounds: Bounds) -> bytes:
        address, staged = self._reserve(pixels)
        # OpenCV spreads a conversion over the cores, and not a plain copy. A stride of -1 undoes it.
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, staged)
        self._flush()
        return _interleaved(address + 2, (3 * pixels.shape[1], 3, -1), bounds)

    def _stage_yuv(self, yuv: Subsampled, bounds: Bounds) -> bytes:
        (left, top, right, bottom), planes = bounds, b""
        for plane, (across, down) in zip(yuv.planes, yuv.steps, strict=True):
            x, y = max(left // across - 1, 0), max(top // down - 1, 0)
            part = plane[y : bottom // down + 2, x : right // across + 2]
            address, staged = self._reserve(part)
            staged[...] = part
            planes += PLANE.pack(address, part.shape[1], 1, *part.shape[::-1], x, y, across, down)
        self._flush()
        return planes + COLOUR.pack(*yuv.to_bgr.ravel().tolist(), False)
