"""A drawn scene with a known answer: a beetle crossing pebbles. It needs no file."""

import cv2
import numpy as np

from siamfda.boxes import Box


class Scene:
    def __init__(self, width: int = 640, height: int = 360, seed: int = 0) -> None:
        self.width, self.height, self.unit = width, height, height / 360
        random = np.random.RandomState(seed)  # the one generator whose stream NumPy promises to keep
        self.ground = self._ground(random)
        self.colour = (40, 40, 215) if seed == 0 else tuple(random.randint(30, 255, 3).tolist())
        self.spots = random.uniform(-0.6, 0.6, (7, 2))

    def _ground(self, random: np.random.RandomState) -> np.ndarray:
        patches = (random.uniform(0.7, 1.2, (5, 8, 1)) * (105, 150, 140)).astype(np.uint8)
        ground = cv2.resize(patches, (self.width, self.height), interpolation=cv2.INTER_CUBIC)
        for x, y, size, angle, shade, tint in random.rand(500, 6):
            radius = (2 + 16 * size**4) * self.unit
            shape = ((x * self.width, y * self.height), (2.6 * radius, 1.7 * radius), 180 * angle)
            colour = (70 + 110 * shade, 80 + 110 * shade, 70 + 110 * shade + 35 * tint)
            cv2.ellipse(ground, shape, colour, -1, cv2.LINE_AA)
            cv2.ellipse(ground, shape, [0.6 * value for value in colour], 1, cv2.LINE_AA)
        return ground

    def box(self, index: int) -> Box:
        size = self.unit * (1 + 0.2 * np.sin(index / 23))
        x, y = self.width * (0.5 - 0.34 * np.cos(index / 40)), self.height * (0.5 + 0.27 * np.sin(index / 17))
        return Box.around(float(x), float(y), float(62 * size), float(46 * size))

    def draw(self, image: np.ndarray, box: Box) -> np.ndarray:
        """Put the beetle in `box`."""
        centre, half = np.array(box.centre), np.array(box[2:]) / 2

        def blob(x: float, y: float, across: float, down: float, colour: tuple[int, ...]) -> None:
            shape = ((centre + half * (x, y)).tolist(), (2 * half * (across, down)).tolist(), 0)
            cv2.ellipse(image, shape, colour, -1, cv2.LINE_AA)

        blob(0.62, 0, 0.38, 0.58, (25, 25, 25))
        blob(-0.16, 0, 0.84, 1, self.colour)
        blob(-0.16, 0, 0.84, 0.04, (25, 25, 25))
        for x, y in self.spots:
            blob(x - 0.16, 1.1 * y, 0.11, 0.15, (25, 25, 25))
        for y in (-0.25, 0.25):
            blob(0.8, y, 0.08, 0.11, (240, 240, 240))
        return image

    def frame(self, index: int) -> np.ndarray:
        return self.draw(self.ground.copy(), self.box(index))
