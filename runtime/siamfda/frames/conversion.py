"""Turning what a caller passes, or a decoder gives, into a `Frame`."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame, Frame, check_shape
from siamfda.frames.floats import FloatFrame
from siamfda.frames.levels import Levels, levels_in_use, next_levels, to_bytes
from siamfda.frames.yuv import Display, YuvFrame, is_planar

if TYPE_CHECKING:
    import av

CHANNEL_COUNTS = (1, 3, 4)


def _is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: if nobody has, the value cannot be of its class."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


@dataclass
class FrameConverter:
    """Converts the frames of one video, in order."""

    rgb: bool = False  # whether arrays, and tensors with their channels last, are RGB rather than BGR
    levels: Levels | None = None  # by which the latest frame of over 8 bits was scaled

    def convert(self, image: Any) -> Frame:
        if isinstance(image, Frame):
            return image
        if isinstance(image, np.ndarray):
            return self._from_array(image, self.rgb)
        if hasattr(image, "__cuda_array_interface__"):
            from siamfda.frames.device import DeviceFrame

            return DeviceFrame(image, rgb=True) if self.rgb else DeviceFrame(image)
        if _is_instance(image, "av", "VideoFrame"):
            return self.from_decoded(image, Display(image.width, image.height))
        if _is_instance(image, "PIL.Image", "Image"):
            return self._from_pil(image)
        if _is_instance(image, "torch", "Tensor"):
            return self._from_tensor(image.detach().cpu())
        if image is None:
            raise InputError("the frame is None, as when a read fails or the video has ended; check the read")
        raise InputError(
            f"the frame is a {type(image).__name__}; "
            "pass a NumPy or CUDA array, a tensor, a PIL image or a PyAV frame"
        )

    def eight_bit(self, picture: np.ndarray) -> np.ndarray:
        """A picture of any type of number as uint8, scaled by the range in use."""
        if picture.dtype == np.uint8:
            return picture
        check_shape(picture.shape)
        if picture.dtype != np.uint16:
            picture = picture.astype(np.uint16 if picture.dtype.str == ">u2" else np.float32)
        if picture.ndim == 3 and picture.shape[2] == 4:
            picture = picture[..., :3]  # alpha would widen the range
        self.levels = next_levels(self.levels, picture)
        return to_bytes(picture, self.levels)

    def from_decoded(self, decoded: "av.VideoFrame", display: Display) -> Frame:
        layout = decoded.format
        deep = layout.components[0].bits > 8
        if is_planar(layout.name):
            frame = YuvFrame(decoded, display)
            if not (deep and self._holds_measurements(frame)):
                return frame
            picture = frame.planes[0]
        elif deep and layout.name.startswith(("gray", "ya")):
            picture = decoded.to_ndarray(format="gray16le")
        elif deep and layout.is_rgb:
            picture = decoded.to_ndarray(format="rgb48le")[..., ::-1]
        else:
            picture = decoded.to_ndarray(format="bgr24")
        return ArrayFrame(display.show(self.eight_bit(picture)))

    def _holds_measurements(self, frame: YuvFrame) -> bool:
        """Whether deep YUV is a sensor's raw values: colourless, and in a narrow range. Else it is film."""
        if any(np.ptp(plane[::16, ::16]) > 2 for plane in frame.planes[1:]):
            return False
        low, high = levels_in_use(frame.planes[0])
        return self.levels is not None or 0 < high - low < 2**frame.bits / 4

    def _from_array(self, array: np.ndarray, rgb: bool) -> Frame:
        if array.dtype.kind in "iu" and array.dtype.itemsize == 2:
            array = self.eight_bit(array)
        return ArrayFrame(array, rgb)

    def _from_pil(self, image: Any) -> Frame:
        if image.mode.startswith(("I", "F")):
            return ArrayFrame(self.eight_bit(np.asarray(image)))
        return ArrayFrame(np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB")), rgb=True)

    def _from_tensor(self, tensor: Any) -> Frame:
        floats = tensor.is_floating_point()
        array, rgb = (tensor.float() if floats else tensor).numpy(), self.rgb
        if array.ndim == 3 and array.shape[0] in CHANNEL_COUNTS and array.shape[2] not in CHANNEL_COUNTS:
            # Channels come first in torch's own decoders and transforms, which all give RGB.
            array, rgb = array.transpose(1, 2, 0), True
        return FloatFrame(array, rgb) if floats else self._from_array(array, rgb)
