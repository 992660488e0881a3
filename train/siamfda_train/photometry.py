"""Changes to a crop's colour, lighting and sharpness."""

import cv2
import numpy as np

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
_GREY = np.tile([0.114, 0.587, 0.299], (3, 1))


def recolour(rng: np.random.Generator, image: np.ndarray, strength: float, grey: bool) -> np.ndarray:
    gain = np.exp(strength * (rng.standard_normal() + (0 if grey else 0.3) * rng.standard_normal(3)))
    curve = (
        _LEVELS ** np.exp(strength * rng.standard_normal()) * gain + 0.2 * strength * rng.standard_normal()
    )
    saturation = 0.0 if grey else np.exp(strength * rng.standard_normal())
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) * _GREY)
    image = cv2.LUT(image, (255 * curve).clip(0, 255).astype(np.uint8)[None])
    if rng.random() < strength:  # uneven light
        cells = rng.integers(3, 9)
        light = np.clip(128 * np.exp(0.3 * rng.standard_normal((cells, cells, 1))), 0, 255).astype(np.uint8)
        image = cv2.multiply(image, cv2.resize(light.repeat(3, 2), image.shape[:2]), scale=1 / 128)
    return image


def blur(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Motion along a line, or defocus."""
    if rng.random() < 0.3:
        return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 2.2))
    reach = int(rng.integers(2, 11))
    angle = rng.uniform(0, np.pi)
    steps = np.linspace(-reach, reach, reach + 1)[:, None] * [np.sin(angle), np.cos(angle)]
    padded: np.ndarray = cv2.copyMakeBorder(image, reach, reach, reach, reach, cv2.BORDER_REFLECT)
    total = np.zeros(image.shape, np.uint16)
    for top, left in steps.round().astype(int) + reach:
        total += padded[top : top + len(image), left : left + len(image)]
    return cv2.convertScaleAbs(total, alpha=1 / len(steps))


def coarsen(rng: np.random.Generator, image: np.ndarray, factor: float) -> np.ndarray:
    """As if the target were `factor` times smaller, in a compressed video."""
    side = round(len(image) / factor)
    small = cv2.resize(cv2.blur(image, (3, 3)) if factor > 2 else image, (side, side))
    packed = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))))[1]
    return cv2.resize(np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), image.shape[:2])
