"""What a pair may take as its target: a labelled object, a part of one, any region, or a drawn dot."""

import cv2
import numpy as np

from siamfda_train.datasets.masks import read_mask
from siamfda_train.datasets.track import MIN_SIDE, Track, decode
from siamfda_train.views import Sprite


class UnusableError(Exception):
    """An object too small, or too far outside its picture, to learn from."""


def load_sprite(track: Track, index: int, image: np.ndarray | None = None) -> Sprite:
    image = decode(track.pictures[index]) if image is None else image
    size = np.array(image.shape[1::-1])
    box = track.boxes[index] * (np.tile(size, 2) if track.relative else 1.0)
    corner = box[:2].clip(0)
    box = np.concatenate([corner, np.minimum(box[:2] + box[2:], size) - corner])
    if not box[2:].min() >= MIN_SIDE:
        raise UnusableError
    return Sprite(image, box, read_mask(track.masks[index], track.mask_value) if track.masks else None)


def random_part(rng: np.random.Generator, sprite: Sprite, any_shape: bool) -> Sprite:
    """A plain template shows the target's size but not its shape, so for one the part is nearly square."""
    size = sprite.box[2:].min() * rng.uniform(0.3, 0.7) * np.exp(rng.normal(0, 0.08, 2))
    if any_shape:  # from a small piece of the object to a loose box around it
        size = (
            sprite.box[2:] * rng.uniform(0.45, 1.2, 2)
            if rng.random() < 0.75
            else size * rng.uniform(0.7, 1.3, 2)
        )
    corner = (sprite.box[:2] + (sprite.box[2:] - size) * rng.beta(2, 2, 2)).clip(0)
    size = np.minimum(size, sprite.image.shape[1::-1] - corner)
    left, top, right, bottom = np.concatenate([corner, corner + size]).clip(0).astype(int)
    if size.min() < 2 * MIN_SIDE or cv2.meanStdDev(sprite.image[top:bottom, left:right])[1].mean() < 25:
        return sprite
    return Sprite(sprite.image, np.concatenate([corner, size]))


def random_region(rng: np.random.Generator, sprite: Sprite) -> Sprite:
    extent = np.array(sprite.image.shape[1::-1])
    size = np.minimum(np.exp(rng.uniform(3.1, 4.6) + rng.normal(0, 0.3, 2)), extent / 2)
    corner = rng.uniform(0, extent - size)
    left, top, right, bottom = np.concatenate([corner, corner + size]).astype(int)
    if size.min() < MIN_SIDE or cv2.meanStdDev(sprite.image[top:bottom, left:right])[1].mean() < 15:
        raise UnusableError
    return Sprite(sprite.image, np.concatenate([corner, size]))


def drawn_dots(rng: np.random.Generator, photograph: np.ndarray) -> tuple[Sprite, Sprite]:
    """One glowing or dark dot, at two places in a soft and noisy picture."""
    ground = cv2.GaussianBlur(photograph, (0, 0), rng.uniform(1, 7)) * np.float32(rng.uniform(0.2, 0.7)) + 40
    size = rng.uniform(3, 8) * np.exp(rng.normal(0, 0.1, 2))
    contrast, noise = rng.uniform(35, 130) * rng.choice([1, 1, -1]), rng.uniform(0, 5)
    sharpness = rng.uniform(1, 2)
    rows, columns = np.ogrid[: len(ground), : len(ground)]
    sprites = []
    for x, y in len(ground) / 2 + rng.uniform(-10, 10, (2, 2)):
        radius = 4 * (((columns - x) / size[0]) ** 2 + ((rows - y) / size[1]) ** 2)
        glow = contrast * np.exp(-(radius**sharpness))[..., None]
        image = (ground + glow + noise * rng.standard_normal(ground.shape)).clip(0, 255).astype(np.uint8)
        sprites.append(Sprite(image, np.array([x + 0.5 - size[0] / 2, y + 0.5 - size[1] / 2, *size])))
    return sprites[0], sprites[1]
