"""From the network's maps to one box for each target."""

from typing import NamedTuple

import numpy as np

from siamfda.backends.base import Maps
from siamfda.plan import Geometry
from siamfda.settings import Settings


def context_side(size: np.ndarray) -> np.ndarray:
    """The side of the square that holds a target of `size` [2, ...] and its context."""
    margin = (size[0] + size[1]) / 2
    return np.sqrt((size[0] + margin) * (size[1] + margin))


def cell_offsets(geometry: Geometry) -> np.ndarray:
    """[2, cells]: each map cell's x and y, in crop pixels from the crop's centre."""
    line = geometry.stride * (np.arange(geometry.map_size, dtype=np.float32) - geometry.map_size // 2)
    return np.stack(np.meshgrid(line, line)).reshape(2, -1)
