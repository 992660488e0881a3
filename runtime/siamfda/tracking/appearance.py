"""Learning, while it is followed, what tells a target from the things around it.

The network knows what objects in general look like. This small linear filter on its features knows this one:
it is a ridge regression that gives 1 for recent views of the target and 0 for its surroundings and rivals.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from siamfda.boxes import Box
from siamfda.tracking.matching import Answer

GRID = np.array([-1 / 3, 0, 1 / 3], np.float32)  # where a box is sampled, in its own widths and heights
KEPT_VIEWS, KEPT_OTHERS = 12, 40
RIDGE = 0.1


def describe(answer: Answer, boxes: Sequence[Box]) -> np.ndarray:
    """[boxes, 9 × channels]: the features at nine places in each box, as a vector of length 1."""
    assert answer.features is not None
    channels, side, _ = answer.features.shape
    places = np.array([(*box.centre, box.w, box.h) for box in boxes]) - (*answer.centre, 0, 0)
    places = (places * (answer.scale / answer.geometry.stride)).astype(np.float32)
    lines = (places[:, :2, None] + places[:, 2:, None] * GRID + side // 2).clip(0, side - 1)
    shares = np.maximum(1 - np.abs(lines[..., None] - np.arange(side, dtype=np.float32)), 0)  # bilinear
    weights = shares[:, 1, :, None, :, None] * shares[:, 0, None, :, None, :]
    samples = weights.reshape(-1, side * side) @ answer.features.reshape(channels, -1).T
    vectors = np.nan_to_num(samples.reshape(len(boxes), -1), copy=False, posinf=0, neginf=0)
    return vectors / (np.sqrt((vectors * vectors).sum(1, keepdims=True)) + np.float32(1e-12))


@dataclass
class Appearance:
    views: np.ndarray  # of the target: the first, then the latest
    others: np.ndarray
    weights: np.ndarray | None = None  # fitted when they are first needed

    def learn(self, view: np.ndarray, others: np.ndarray) -> None:
        self.views = np.vstack([self.views[0], self.views[1:][2 - KEPT_VIEWS :], view])
        self.others = np.vstack([self.others, others])[-KEPT_OTHERS:]
        self.weights = None

    def likeness(self, vectors: np.ndarray) -> list[float]:
        if self.weights is None:
            samples = np.vstack([self.views, self.others])
            wanted = (np.arange(len(samples)) < len(self.views)).astype(np.float32)
            # The dual form, since there are far fewer samples than features.
            products = samples @ samples.T + RIDGE * np.eye(len(samples), dtype=np.float32)
            self.weights = np.linalg.solve(products, wanted) @ samples
        return list((vectors @ self.weights).tolist())
