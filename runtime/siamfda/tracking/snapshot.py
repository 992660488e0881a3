"""A kept frame that shows the target: whatever else matches in it is a look-alike."""

from dataclasses import dataclass

import cv2
import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import ArrayFrame, Frame, Window


@dataclass
class Snapshot:
    frame: Frame
    box: Box
    travel: complex  # the camera's, at that frame

    def picture(self) -> Frame:
        """As plain pixels, which is how saved state holds it, so that a restored tracker reads the same."""
        if not isinstance(self.frame, ArrayFrame):
            self.frame = ArrayFrame(self.frame.pixels())
        return self.frame

    def without_target(self) -> Frame:
        """With the target painted out, since it would outshine a look-alike in the same window."""
        return _PaintedOut(self.picture(), self.box)


class _PaintedOut(Frame):
    def __init__(self, frame: Frame, box: Box) -> None:
        self.frame, self.box, self.width, self.height = frame, box, frame.width, frame.height

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        return self.frame.region(left, top, right, bottom)

    def crop(self, window: Window, size: int) -> np.ndarray:
        x, y, w, h = self.box
        place = [round(value * size / window.side) for value in (x - window.left, y - window.top, w, h)]
        return cv2.rectangle(self.frame.crop(window, size), place, window.fill, cv2.FILLED)
