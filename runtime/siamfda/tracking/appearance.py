"""Learning, while it is followed, what tells a target from the things around it.

The network knows what objects in general look like. This small linear filter on its features knows this one:
it is a ridge regression that gives 1 for recent views of the target and 0 for its surroundings and rivals.

Its matrix products are stacks of small ones. BLAS would run one large product on several threads, and those
then spin for many milliseconds on the cores that the network needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from siamfda.boxes import Box
from siamfda.tracking.matching import Answer

GRID = (-1 / 3, 0, 1 / 3)  # where a box is sampled, in its own widths and heights
STEPS_A_CELL = 32  # to which those places are rounded
KEPT_VIEWS, KEPT_OTHERS = 12, 40
RIDGE = 0.1


@cache
def _bilinear_shares(side: int) -> np.ndarray:
    """[steps, side]: each cell's share in a sample, for every step along a line of cells."""
    places = np.arange((side - 1) * STEPS_A_CELL + 1) / STEPS_A_CELL
    return np.maximum(1 - np.abs(places[:, None] - np.arange(side)), 0).astype(np.float32)


def describe(answer: Answer, boxes: Sequence[Box]) -> np.ndarray:
    """[boxes, 9 × channels]: the features at nine places in each box, as a vector of length 1."""
    assert answer.features is not None
    channels, side, _ = answer.features.shape
    to_steps, middle = STEPS_A_CELL * answer.scale / answer.geometry.stride, side // 2 * STEPS_A_CELL
    steps = [
        middle + round((place - origin + share * length) * to_steps)
        for box in boxes
        for place, origin, length in zip(box.centre, answer.centre, box[2:], strict=True)
        for share in GRID
    ]
    shares = _bilinear_shares(side).take(steps, 0, mode="clip").reshape(len(boxes), 2, len(GRID), side)
    weights = shares[:, 1, :, None, :, None] * shares[:, 0, None, :, None, :]
    samples = weights.reshape(len(boxes), -1, side * side) @ answer.features.reshape(channels, -1).T
    vectors = samples.reshape(len(boxes), -1)
    lengths = np.sqrt((vectors * vectors).sum(1, keepdims=True))
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=(lengths > 0) & (lengths < np.inf))


@dataclass
class Appearance:
    views: np.ndarray  # of the target: the first, then the latest
    others: np.ndarray
    weights: np.ndarray | None = None  # fitted when they are first needed

    def learn(self, view: np.ndarray, others: np.ndarray) -> None:
        self.views = np.concatenate([self.views[:1], self.views[1:][2 - KEPT_VIEWS :], view[None]])
        self.others = np.concatenate([self.others, others])[-KEPT_OTHERS:]
        self.weights = None

    def likeness(self, vectors: np.ndarray) -> list[float]:
        if self.weights is None:
            samples = np.concatenate([self.views, self.others])
            wanted = (np.arange(len(samples)) < len(self.views)).astype(np.float32)
            # The dual form, since there are far fewer samples than features.
            products = (samples[:, None] @ samples.T)[:, 0] + RIDGE * np.eye(len(samples), dtype=np.float32)
            self.weights = np.linalg.solve(products, wanted) @ samples
        return list((vectors @ self.weights).tolist())
