"""From the network's maps to one box for each target."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from siamfda.backends.base import Maps
from siamfda.crop import fade_context
from siamfda.frames import Window
from siamfda.plan import Geometry


def context_side(size: Any) -> Any:
    """The side of the square that holds a target and its context. `size` is w and h: numbers or arrays."""
    margin = (size[0] + size[1]) / 2
    return ((size[0] + margin) * (size[1] + margin)) ** 0.5


def cell_offsets(geometry: Geometry) -> np.ndarray:
    """[2, cells]: each map cell's x and y, in crop pixels from the crop's centre."""
    line = geometry.stride * (np.arange(geometry.map_size, dtype=np.float32) - geometry.map_size // 2)
    return np.stack(np.meshgrid(line, line)).reshape(2, -1)


class Box(NamedTuple):
    """0-based pixels of the frame."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, x: float, y: float, w: float, h: float) -> "Box":
        return cls(x - (w - 1) / 2, y - (h - 1) / 2, w, h)

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + (self.w - 1) / 2, self.y + (self.h - 1) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.x <= x <= self.x + self.w and self.y <= y <= self.y + self.h


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """IoU of [..., 4] boxes; 0 where either is NaN or both are empty."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = (high - low).clip(0).prod(-1)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(shared / (first[..., 2:].prod(-1) + second[..., 2:].prod(-1) - shared))


def template_crop(window: Window, box: Box, geometry: Geometry) -> np.ndarray:
    size = geometry.template_size
    corner = (box.x - window.left, box.y - window.top)
    edges = [edge * size / window.side - size / 2 for edge in (*corner, corner[0] + box.w, corner[1] + box.h)]
    return fade_context(window.crop(size), edges, geometry.fade)


class Probe(NamedTuple):
    """A question to the network: where in this window is the target?"""

    window: Window
    centre: tuple[float, float]  # the place in the frame of the map's middle cell
    scale: float  # crop pixels to a frame pixel
    size: tuple[float, float]  # expected, in frame pixels
    cosine: float  # weight of the cosine window
    penalty: float
    vote: bool = False  # whether the best cell's neighbours have a say in its box


class ScoreMap(NamedTuple):
    scores: np.ndarray  # float32 [S, S], 0 to 1
    area: Box  # what the cells cover, in the frame

    def at(self, x: float, y: float) -> float:
        """The score of the cell over a point, or 0 outside the map."""
        if not self.area.holds(x, y):
            return 0.0
        last = len(self.scores) - 1
        column = min(int((x - self.area.x) / self.area.w * (last + 1)), last)
        return float(self.scores[min(int((y - self.area.y) / self.area.h * (last + 1)), last), column])


class Match(NamedTuple):
    """The answer to a probe: the best cell's box."""

    box: Box
    score: float
    penalty: float  # 1 for a box of the expected shape, and less for others
    map: ScoreMap


class Chooser:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        cells = cell_offsets(geometry)
        self.to_centre = np.vstack([-cells, cells])
        self.neighbours = [
            np.flatnonzero(np.abs(cells.T - cell).max(1) <= geometry.stride) for cell in cells.T
        ]
        hann = np.hanning(geometry.map_size).astype(np.float32)
        self.hann = np.outer(hann, hann).ravel()

    def __call__(self, maps: Maps, probes: Sequence[Probe]) -> list[Match]:
        count, side = len(probes), self.geometry.map_size
        expected = np.array(
            [(*probe.size, probe.scale, probe.cosine, probe.penalty) for probe in probes], np.float32
        )
        size, (scale, cosine, k) = expected.T[:2, :, None], expected.T[2:, :, None]
        sides = maps.loc.reshape(count, 2, 2, -1).transpose(1, 2, 0, 3)  # [near or far, x or y, N, cells]
        with np.errstate(all="ignore"):
            scores = 1 / (1 + np.exp(-maps.cls.reshape(count, -1)))
            sizes = (sides[0] + sides[1]) / scale
            growth = context_side(sizes) / context_side(size)
            reshaping = sizes[0] / sizes[1] * (size[1] / size[0])
            change = np.maximum(growth, 1 / growth) * np.maximum(reshaping, 1 / reshaping)
            penalties = np.exp(k * (1 - change))
            merits = (1 - cosine) * penalties * scores + cosine * self.hann
            usable = np.isfinite(change + maps.cls.reshape(count, -1))
            edges = maps.loc.reshape(count, 4, -1) + self.to_centre  # from the crop's centre, outward
        if not usable.all():
            scores, merits = np.where(usable, scores, np.float32(0)), np.where(usable, merits, -1)

        matches = []
        for index, (probe, best) in enumerate(zip(probes, merits.argmax(1).tolist(), strict=True)):
            (x, y), extent = probe.centre, side * self.geometry.stride / probe.scale
            heat = ScoreMap(scores[index].reshape(side, side), Box.around(x, y, extent, extent))
            if not usable[index, best]:
                matches.append(Match(Box.around(x, y, *probe.size), 0.0, 0.0, heat))
                continue
            voters = self.neighbours[best] if probe.vote else np.array([best])
            voters = voters[usable[index, voters]]
            weights = np.square(scores[index, voters], dtype=float) + 1e-30
            left, top, right, bottom = (
                edges[index][:, voters] @ weights / (weights.sum() * probe.scale)
            ).tolist()
            box = Box.around(x + (right - left) / 2, y + (bottom - top) / 2, left + right, top + bottom)
            matches.append(Match(box, scores.item(index, best), penalties.item(index, best), heat))
        return matches
