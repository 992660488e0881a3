"""A steady crop that follows the targets, as a camera operator would."""

import math
from collections.abc import Mapping

import numpy as np

from siamfda.boxes import Box
from siamfda.results import Result
from siamfda.video.privacy import enclosing

LAG_SECONDS = 0.25  # of each of two smoothing stages, which together start and stop without a jerk


class FollowingCrop:
    """A crop larger than the frame becomes the largest of its shape that fits, to be scaled up."""

    def __init__(self, size: tuple[int, int], frame_size: tuple[int, int]) -> None:
        self._frame_size = np.array(frame_size, float)
        self._size = np.array(size) * min(*(self._frame_size / size), 1)
        self._aim = self._corner = (self._frame_size - self._size) / 2  # after the first and the second stage
        self._time: float | None = None  # of the latest frame, once there has been a target

    def area(self, time: float, results: Mapping[str, Result]) -> Box:
        """What to show of the next frame. With no target in sight, the crop stays where it is."""
        if boxes := [result.box for result in results.values() if result.status != "lost"]:
            self._move(enclosing(boxes), math.inf if self._time is None else time - self._time)
        if boxes or self._time is not None:
            self._time = time
        left, top = np.floor(self._corner).tolist()  # at whole pixels, the picture stays sharp
        return Box(left, top, *self._size.tolist())

    def _move(self, targets: Box, seconds: float) -> None:
        slack = (self._size - targets[2:]) / 2
        centred, room = targets[:2] - slack, self._frame_size - self._size
        share = 1 - math.exp(-max(seconds, 0) / LAG_SECONDS)
        self._aim = self._aim + share * (centred.clip(0, room) - self._aim)
        corner = self._corner + share * (self._aim - self._corner)
        # Targets that fit in the crop never leave it, however fast they move.
        leash = np.where(slack >= 1, slack - 1, math.inf)
        self._corner = corner.clip(centred - leash, centred + leash).clip(0, room)
