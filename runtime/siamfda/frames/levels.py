"""Scaling pictures of over 8 bits by the range of values that they use.

A thermal camera fills a few hundred of its 65,536 levels, so dividing by 257 would leave a flat picture.
"""

import math

import cv2
import numpy as np

Levels = tuple[float, float]  # the values that become 0 and 255

SAMPLES = 96 * 96
OUTLIER_SHARE = 0.002  # of the pixels at each end, which may be dead or hot
HEADROOM = 0.5  # of the other pixels' range, by which the outliers may widen it
TOLERANCE = 0.1  # of the range: a smaller change is ignored, so that a steady scene keeps its levels
RATE = 0.1  # the share of a larger change that is followed in one frame
JUMP = 4  # a range this many times wider or narrower is taken at once


def levels_in_use(picture: np.ndarray) -> Levels:
    step = max(math.isqrt(picture.shape[0] * picture.shape[1] // SAMPLES), 1)
    values = np.sort(picture[::step, ::step], axis=None)
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 0.0
    outliers = int(len(values) * OUTLIER_SHARE)
    low, high = float(values[outliers]), float(values[-1 - outliers])
    # On a flat background the outliers are the target, and a small one may lie between the samples.
    headroom = HEADROOM * (high - low) or math.inf
    least, most = float(np.nanmin(picture)), float(np.nanmax(picture))
    return max(least, low - headroom), min(most, high + headroom)


def next_levels(before: Levels | None, picture: np.ndarray) -> Levels:
    """The levels for a frame, given those of the frame before it."""
    low, high = levels_in_use(picture)
    if picture.dtype.kind == "u":
        top = 2.0 ** int(high).bit_length() - 1
        if top >= 255 and high - low > top / 2:  # an ordinary picture of 8, 10, 12 or 16 bits
            low, high = 0.0, top
    if before is None:
        return low, high
    if high == low:  # a blank frame, as when a thermal camera closes its shutter
        return before
    span = before[1] - before[0]
    if not (before[0] < (low + high) / 2 < before[1] and span / JUMP < high - low < span * JUMP):
        return low, high
    if max(abs(low - before[0]), abs(high - before[1])) < TOLERANCE * span:
        return before
    return before[0] + RATE * (low - before[0]), before[1] + RATE * (high - before[1])


def to_bytes(picture: np.ndarray, levels: Levels) -> np.ndarray:
    gain = 255 / (levels[1] - levels[0] or 1)
    return cv2.addWeighted(picture, gain, picture, 0, -levels[0] * gain, dtype=cv2.CV_8U)
