"""Cutting a square window from a frame and resizing it to the network's input."""

from collections.abc import Sequence

import cv2
import numpy as np

Colour = tuple[int, int, int]


def resize_padded(pixels: np.ndarray, left: int, top: int, side: int, fill: Colour, size: int) -> np.ndarray:
    """`cv2.resize` to `size` of a square of `fill`, `side` across, with `pixels` at (left, top) in it."""
    right, bottom = side - left - pixels.shape[1], side - top - pixels.shape[0]
    if left or top or right or bottom:
        if side > 2 * size:  # the same values without building the square, whose area has no bound
            return sample(pixels, resizing(-left, -top, side / size, side / size), size, fill)
        pixels = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=fill)
    return cv2.resize(pixels, (size, size))


def resizing(left: float, top: float, across: float, down: float) -> np.ndarray:
    """The 3×3 matrix from a result's pixels to a source's, for steps of `across` and `down` from a corner."""
    return np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2], [0, 0, 1]])


def sample(pixels: np.ndarray, to_pixels: np.ndarray, size: int, fill: Sequence[float]) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_pixels[:2], (size, size), flags=flags, borderValue=fill)


def fade_context(template: np.ndarray, edges: Sequence[float], fade: float) -> np.ndarray:
    """Fade a template toward grey outside the box whose `edges` are given from its centre.

    A plain template shows a network the target's size, but neither its shape nor what is background.
    """
    left, top, right, bottom = (max(round(edge + len(template) / 2), 0) for edge in edges)
    faded = cv2.convertScaleAbs(template, alpha=1 - fade, beta=128 * fade)
    faded[top:bottom, left:right] = template[top:bottom, left:right]
    return faded
