"""The ways from windows to a graph's input, and the check that picks one."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from siamfda.backends.pipeline.uploads import WindowUploads
from siamfda.cuda.kernels import Kernels
from siamfda.errors import DeviceError, OutOfMemoryError
from siamfda.frames.base import ArrayFrame, Frame, Subsampled, Window

log = logging.getLogger(__name__)
TRIAL_SIZE = 31


class Crops(ABC):
    """Fills [N, 3, size, size] or, with `channels_last`, [N, size, size, 4] with a last channel of zeros."""

    def __init__(self, kernels: Kernels, channels_last: bool) -> None:
        self.kernels, self.device, self.channels_last = kernels, kernels.device, channels_last

    @abstractmethod
    def send(self, windows: Sequence[Window], size: int) -> None:
        """The part of the work that differs from frame to frame."""

    @abstractmethod
    def enqueue(self, address: int, size: int, batch: int) -> None:
        """The part that a CUDA graph replays."""

    def host_buffer(self, slots: int, size: int) -> np.ndarray:
        """[slots, channels, size, size], laid out as the graph's input is."""
        shape = (slots, 4 if self.channels_last else 3, size, size)
        return self.device.pinned(shape, self.kernels.launches.dtype, self.channels_last)


class KernelCrops(Crops):
    def __init__(self, kernels: Kernels, channels_last: bool, slots: int, largest_size: int) -> None:
        super().__init__(kernels, channels_last)
        self.uploads = WindowUploads(self.device, slots, largest_size)

    def send(self, windows: Sequence[Window], size: int) -> None:
        self.uploads.send(windows, size)

    def enqueue(self, address: int, size: int, batch: int) -> None:
        launch = self.kernels.launches.crop(size, planar=not self.channels_last)
        self.kernels.launch(launch, [self.uploads.address, address], batch)


class HostCrops(Crops):
    """Slower, for a GPU on which the crop kernel fails."""

    def __init__(self, kernels: Kernels, channels_last: bool, slots: int, sizes: Sequence[int]) -> None:
        super().__init__(kernels, channels_last)
        self.staged = {size: self.host_buffer(slots, size) for size in sizes}

    def send(self, windows: Sequence[Window], size: int) -> None:
        for slot, window in enumerate(windows):
            self.staged[size][slot, :3] = window.crop(size).transpose(2, 0, 1)

    def enqueue(self, address: int, size: int, batch: int) -> None:
        self.device.upload(address, self.staged[size][:batch])


class _AsVideo(Frame):
    """A crop at twice its size, in planes shaped like a decoder's. Cropping it gives the crop back."""

    def __init__(self, crop: np.ndarray) -> None:
        self.doubled = crop.repeat(2, 0).repeat(2, 1)
        self.height, self.width = self.doubled.shape[:2]
        planes, to_bgr = [self.doubled[..., 1], crop[..., 0], crop[..., 2]], np.eye(3, 4)[[1, 0, 2]]
        self.subsampled = Subsampled(planes, [(1, 1), (2, 2), (2, 2)], to_bgr, tuple)

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        return self.doubled[top:bottom, left:right]


def _matches_host(crops: Crops, window: Window) -> bool:
    result = crops.host_buffer(1, TRIAL_SIZE)
    address = crops.device.allocate(result.nbytes)
    try:
        crops.send([window], TRIAL_SIZE)
        crops.enqueue(address, TRIAL_SIZE, 1)
        crops.device.download(result, address)
        crops.device.wait()
    except OutOfMemoryError:
        raise
    except DeviceError:
        return False
    return bool((np.abs(result[0, :3].transpose(1, 2, 0) - window.crop(TRIAL_SIZE)) <= 1).all())


def working_crops(kernels: Kernels, channels_last: bool, slots: int, sizes: Sequence[int]) -> Crops:
    """The crop kernel for what it crops as the host does, and the host for the rest."""
    crops = KernelCrops(kernels, channels_last, slots, max(*sizes, TRIAL_SIZE))
    noise = np.random.RandomState(0).randint(0, 256, (TRIAL_SIZE, TRIAL_SIZE, 3), np.uint8)
    if not _matches_host(crops, Window(ArrayFrame(noise), -5, 3, 40, (10, 120, 250))):
        log.warning("the crop kernel failed its check, so the host crops every frame; run fda-check")
        return HostCrops(kernels, channels_last, slots, sizes)
    if not _matches_host(crops, Window(_AsVideo(noise), 0, 0, 2 * TRIAL_SIZE, (0, 0, 0))):
        log.warning("the crop kernel failed its check on video, so the host crops video; run fda-check")
        crops.uploads.takes_planes = False
    return crops
