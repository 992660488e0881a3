"""Turning what a caller passes into a `Frame`."""

import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame, Frame


def as_frame(image: object) -> Frame:
    if isinstance(image, Frame):
        return image
    if isinstance(image, np.ndarray):
        return ArrayFrame(image)
    if hasattr(image, "__cuda_array_interface__"):
        from siamfda.frames.device import DeviceFrame

        return DeviceFrame(image)
    if image is None:
        raise InputError("the frame is None, as when a read fails or the video has ended; check the read")
    raise InputError(f"the frame is a {type(image).__name__}; pass a uint8 BGR NumPy or CUDA array")
