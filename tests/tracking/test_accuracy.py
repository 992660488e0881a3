"""A guard on the bundled model's accuracy, on drawn clips that need nothing outside the repository."""

import cv2
import numpy as np

from siamfda.check.scene import Scene
from tests.helpers import iou
from tests.tracking.clips import run


def hard_clip(seed):
    """A quick beetle of another colour, seen by a shaking camera as the light fades."""
    scene, random = Scene(320, 180, seed), np.random.default_rng(seed)
    for step in range(30):
        across, down = random.integers(-6, 7, 2).tolist()
        image = np.roll(scene.frame(3 * step), (down, across), (0, 1)) * (1 - step / 60)
        image = cv2.GaussianBlur(image, (0, 0), 0.8) + random.normal(0, 3, image.shape)
        yield image.clip(0, 255).astype(np.uint8), scene.box(3 * step).moved(complex(across, down))


def test_the_bundled_model_follows_hard_drawn_clips_closely(model):
    overlaps = []
    for seed in range(1, 6):
        frames, boxes = zip(*hard_clip(seed), strict=True)
        overlaps.append(iou([result.box for result in run(model, frames, boxes[0])], boxes[1:]))
    assert np.mean(overlaps) > 0.87 and np.min(overlaps) > 0.6
