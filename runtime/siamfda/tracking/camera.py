"""How far the whole picture moves from one frame to the next, by correlating the edges in thumbnails."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from siamfda.frames.base import Frame

THUMBNAIL_PIXELS = 96 * 64
EDGE_LIMIT = 150  # with edges clipped, the larger area decides and not the stronger contrast
MIN_PEAK = 9  # in spreads of the correlation; two unrelated pictures reach about 5
MAX_PAN_CHANGE = 1.0  # in thumbnail pixels; a larger jolt is a single jump, and not the start of a pan
SMOOTHING = 0.35  # the newest step's weight in a velocity, the camera's or an object's


class CameraMove(NamedTuple):
    """The picture's movement over one update, in pixels, as x + yj."""

    frames: int  # more than 1 if frames were dropped
    pan: complex  # its steady part, in each frame
    jolt: complex  # the rest, in all
    pan_change: complex = 0j  # the part of the jolt that is expected to go on
    cut: bool = False  # whether the picture has stopped resembling the last one


@lru_cache(8)
def _taper(rows: int, columns: int) -> np.ndarray:
    """Fades a thumbnail's borders, which would else match each other at a shift of zero."""
    return np.sqrt(np.outer(np.hanning(rows + 2)[1:-1], np.hanning(columns + 2)[1:-1])).astype(np.float32)


def _edge_spectrum(thumbnail: np.ndarray) -> np.ndarray:
    rows, columns = thumbnail.shape
    padded = np.zeros((cv2.getOptimalDFTSize(rows), cv2.getOptimalDFTSize(columns)), np.float32)
    edges = np.maximum(np.minimum(cv2.Laplacian(thumbnail, cv2.CV_16S, ksize=5), EDGE_LIMIT), -EDGE_LIMIT)
    np.multiply(edges, _taper(rows, columns), out=padded[:rows, :columns])
    return cv2.dft(padded)


def _top(line: np.ndarray, index: int) -> float:
    """Where a circular line peaks near `index`, between its cells, as a shift that may be negative."""
    before, peak, after = line.item(index - 1), line.item(index), line.item((index + 1) % len(line))
    between = (after - before) / (2 * (2 * peak - before - after) + 1e-9)
    return (index + len(line) // 2) % len(line) - len(line) // 2 + between


def _shift(earlier: np.ndarray, later: np.ndarray) -> complex | None:
    """In thumbnail pixels, or None if the two pictures have too little in common."""
    match = cv2.idft(cv2.mulSpectrums(later, earlier, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    _, peak, _, (x, y) = cv2.minMaxLoc(match)
    if not peak > MIN_PEAK * cv2.norm(match) / math.sqrt(match.size):
        return None
    return complex(_top(match[y], x), _top(match[:, x], y))


@dataclass
class Camera:
    spectrum: np.ndarray | None = None  # of the latest frame
    pan: complex = 0j
    travel: complex = 0j  # the sum of all shifts so far
    matched: bool = False  # whether the latest frame resembled the one before

    def update(self, frame: Frame, frames: int = 1) -> CameraMove:
        step = math.ceil(math.sqrt(frame.width * frame.height / THUMBNAIL_PIXELS))
        earlier, self.spectrum = self.spectrum, _edge_spectrum(frame.thumbnail(step))
        comparable = earlier is not None and earlier.shape == self.spectrum.shape
        shift = _shift(earlier, self.spectrum) if earlier is not None and comparable else None
        matched_before, self.matched = self.matched, shift is not None
        if shift is None:
            move, self.pan = CameraMove(frames, self.pan, 0j, cut=matched_before), (1 - SMOOTHING) * self.pan
            return move
        jolt = step * shift - frames * self.pan
        lasting = min(SMOOTHING / frames, MAX_PAN_CHANGE * step / (abs(jolt) + 1e-9))
        move = CameraMove(frames, self.pan, jolt, lasting * jolt)
        self.pan += move.pan_change
        self.travel += step * shift
        return move
