"""The geometry of one view of a target: where each crop pixel comes from, and where the box goes."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from siamfda.tracking.matching import context_side
from siamfda_train.recipe import Jitter

COARSE = 16  # cells a side of the grid on which deformations are drawn


@dataclass(frozen=True, eq=False)
class Sprite:
    """An object in its picture."""

    image: np.ndarray
    box: np.ndarray  # x, y, w, h
    mask: np.ndarray | None = None

    @property
    def centre(self) -> np.ndarray:
        return self.box[:2] + (self.box[2:] - 1) / 2


@dataclass(frozen=True, eq=False)
class View:
    sprite: Sprite
    x: np.ndarray  # float32 [size, size]: each crop pixel's place in the picture
    y: np.ndarray

    def draw(self, canvas: np.ndarray) -> np.ndarray:
        """The picture, over a copy of `canvas`, which shows where the picture ends."""
        return self._remap(self.sprite.image, dst=canvas.copy(), borderMode=cv2.BORDER_TRANSPARENT)

    def outline(self, margin: float = 1.0) -> np.ndarray:
        """uint8 [size, size]: the object's mask or, lacking one, the ellipse in its box times `margin`.

        A turned box would overstate a turned object; the ellipse's bounds do not.
        """
        if self.sprite.mask is not None:
            return self._remap(self.sprite.mask)
        (x, y), (across, down) = self.sprite.centre.tolist(), (2 / (margin * self.sprite.box[2:])).tolist()
        return (np.square((self.x - x) * across) + np.square((self.y - y) * down) <= 1) * np.uint8(255)

    def _remap(self, image: np.ndarray, **options: object) -> np.ndarray:
        return cv2.remap(image, self.x, self.y, cv2.INTER_LINEAR, **options)  # type: ignore[call-overload]


def bounds(outline: np.ndarray) -> np.ndarray:
    """Left, top, right and bottom edge, from the crop's centre."""
    x, y, width, height = cv2.boundingRect(outline >> 7)
    return np.array([x, y, x + width, y + height], np.float32) - len(outline) / 2


@cache
def _planes(size: int, cells: int = 0) -> np.ndarray:
    """[2, cells, cells]: each cell's x and y from the centre of a crop; by default a cell is a pixel."""
    cells = cells or size
    line = (np.arange(cells, dtype=np.float32) + 0.5) * size / cells - size / 2
    return np.stack(np.meshgrid(line, line))


def _smooth_noise(rng: np.random.Generator, cells: int) -> np.ndarray:
    noise = rng.standard_normal((cells, cells, 2), np.float32)
    return cv2.resize(noise, (COARSE, COARSE), interpolation=cv2.INTER_CUBIC)


def random_view(
    rng: np.random.Generator,
    sprite: Sprite,
    jitter: Jitter,
    size: int,
    template_size: int,
    position: np.ndarray | None = None,
) -> View:
    """The tracker's crop of the sprite, perturbed, with the object at `position` from the centre."""
    if position is None:
        position = rng.uniform(-jitter.shift, jitter.shift, 2)
    zoom = np.exp(jitter.zoom * np.clip(rng.standard_normal(), -2.3, 2.3))
    scale = template_size / context_side(sprite.box[2:]) * zoom * (1 + jitter.stretch * rng.uniform(-1, 1, 2))
    if rng.random() < jitter.mirror:
        scale[0] *= -1
    angle = rng.uniform(-180, 180) if rng.random() < jitter.spin else rng.normal(0, jitter.rotation)
    to_crop = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] * scale
    to_picture = np.linalg.inv(to_crop)
    x, y = _planes(size)
    if jitter.elastic or jitter.parallax:
        distance = np.abs(
            (np.dstack(tuple(_planes(size, COARSE))) - position) @ to_picture.T / (sprite.box[2:] / 2)
        ).max(2)
        outside = np.clip((distance - 1.1) / 1.2, 0, 1)[..., None]
        drift = jitter.parallax * (0.8 * rng.standard_normal(2) + 0.6 * _smooth_noise(rng, 4))
        bend = jitter.elastic * rng.uniform(0, 2) * _smooth_noise(rng, int(rng.integers(5, 10)))
        shift_x, shift_y = cv2.split((bend + outside * drift).astype(np.float32))
        x, y = x + cv2.resize(shift_x, (size, size)), y + cv2.resize(shift_y, (size, size))
    rows = np.column_stack([to_picture, sprite.centre - to_picture @ position]).tolist()
    return View(sprite, *(cv2.addWeighted(x, a, y, b, offset) for a, b, offset in rows))
