"""From the network's maps to one box for each target."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from siamfda.backends.base import Maps
from siamfda.boxes import Box
from siamfda.frames.base import Window
from siamfda.frames.crop import fade_context
from siamfda.model import Model
from siamfda.plan import Geometry
from siamfda.results import ScoreMap


def context_side(size: Any) -> Any:
    """The side of the square that holds a target and its context. `size` is w and h: numbers or arrays."""
    margin = (size[0] + size[1]) / 2
    return ((size[0] + margin) * (size[1] + margin)) ** 0.5


def window_side(box: Box, crop_size: int, geometry: Geometry) -> int:
    """In frame pixels. A template holds the target and its context, and a search crop has the same scale."""
    return max(round(context_side(box[2:]) * crop_size / geometry.template_size), 1)


def cell_offsets(geometry: Geometry) -> np.ndarray:
    """[2, cells]: each map cell's x and y, in crop pixels from the crop's centre."""
    line = geometry.stride * (np.arange(geometry.map_size, dtype=np.float32) - geometry.map_size // 2)
    return np.stack(np.meshgrid(line, line)).reshape(2, -1)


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


class Match(NamedTuple):
    """The answer to a probe: the best cell's box."""

    box: Box
    score: float
    penalty: float  # 1 for a box of the expected shape, and less for others
    map: ScoreMap


# From a box's four sides to w, h, and the two factors under `context_side`'s root; and from their logarithms
# to those of its side and its aspect. Two small products cost less than the dozen calls that they replace.
TO_LENGTHS = np.tile(np.array([[1, 0], [0, 1], [1.5, 0.5], [0.5, 1.5]], np.float32), 2)
TO_SHAPE = np.array([[0, 0, 0.5, 0.5], [1, -1, 0, 0]], np.float32)


def _terms(probe: Probe) -> tuple[float, ...]:
    w, h = probe.size
    shape = math.log(context_side(probe.size) * probe.scale), math.log(w / h)
    return *shape, probe.penalty, probe.cosine, 1 - probe.cosine


def _vote(
    voters: list[tuple[int, float, float]],
    scores: np.ndarray,
    sides: np.ndarray,
    usable: np.ndarray,
    scale: float,
) -> tuple[float, float, float, float]:
    """Frame pixels from the crop's centre to each side. For nine cells, floats are quicker than arrays."""
    left = top = right = bottom = total = 0.0
    side = sides.item
    for cell, x, y in voters:
        if usable.item(cell):
            weight = scores.item(cell) ** 2 + 1e-30
            left, right = left + weight * (side(0, cell) - x), right + weight * (side(2, cell) + x)
            top, bottom = top + weight * (side(1, cell) - y), bottom + weight * (side(3, cell) + y)
            total += weight * scale
    return left / total, top / total, right / total, bottom / total


class Chooser:
    def __init__(self, geometry: Geometry) -> None:
        self.side, self.extent = geometry.map_size, geometry.map_size * geometry.stride
        hann = np.hanning(self.side).astype(np.float32)
        self.hann = np.outer(hann, hann).ravel()
        self.cells = [(cell, x, y) for cell, (x, y) in enumerate(cell_offsets(geometry).T.tolist())]
        numbers = np.pad(np.arange(self.side**2).reshape(self.side, -1), 1, constant_values=-1)
        squares = sliding_window_view(numbers, (3, 3)).reshape(-1, 9).tolist()
        self.neighbourhoods = [[self.cells[cell] for cell in square if cell >= 0] for square in squares]

    def __call__(self, maps: Maps, probes: Sequence[Probe]) -> list[Match]:
        count = len(probes)
        terms = np.array([*map(_terms, probes)], np.float32)[:, :, None]
        logits, sides = maps.cls.reshape(count, -1), maps.loc.reshape(count, 4, -1)
        with np.errstate(all="ignore"):
            scores = 1 / (1 + np.exp(-logits))
            changes = np.abs(TO_SHAPE @ np.log(TO_LENGTHS @ sides) - terms[:, :2])
            change = np.exp(changes[:, 0] + changes[:, 1])
            penalties = np.exp(terms[:, 2] * (1 - change))
            merits = terms[:, 4] * penalties * scores + terms[:, 3] * self.hann
            usable = np.isfinite(change + logits)
        if np.count_nonzero(usable) < usable.size:
            scores, merits = np.where(usable, scores, np.float32(0)), np.where(usable, merits, -1)

        matches = []
        for index, (probe, best) in enumerate(zip(probes, merits.argmax(1).tolist(), strict=True)):
            (x, y), extent = probe.centre, self.extent / probe.scale
            heat = ScoreMap(scores[index].reshape(self.side, -1), Box.around(x, y, extent, extent))
            if not usable.item(index, best):
                matches.append(Match(Box.around(x, y, *probe.size), 0.0, 0.0, heat))
                continue
            voters = self.neighbourhoods[best] if probe.vote else [self.cells[best]]
            left, top, right, bottom = _vote(voters, scores[index], sides[index], usable[index], probe.scale)
            box = Box.around(x + (right - left) / 2, y + (bottom - top) / 2, left + right, top + bottom)
            matches.append(Match(box, scores.item(index, best), penalties.item(index, best), heat))
        return matches


_chooser = cache(Chooser)


def take_template(model: Model, window: Window, box: Box) -> np.ndarray:
    """What the network keeps of the target that is in `box`, from a template of `window`."""
    if model.plan.geometry.fade:
        window = Window.whole(template_crop(window, box, model.plan.geometry))
    return model.template(window)


def find_matches(model: Model, questions: Sequence[tuple[Probe, np.ndarray]]) -> list[Match]:
    """The best match in each probe's window for its target's template features."""
    if not questions:
        model.require_open()
        return []
    probes, templates = zip(*questions, strict=True)
    maps = model.search([probe.window for probe in probes], templates)
    return _chooser(model.plan.geometry)(maps, probes)
