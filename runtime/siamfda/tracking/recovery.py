"""Finding a lost target anywhere in the frame, a few windows a frame."""

import itertools
import math
from collections.abc import Callable, Generator
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame, Window
from siamfda.plan import Geometry
from siamfda.tracking.matching import Match, Probe, context_side

WINDOWS_A_FRAME = 6
CONFIRMING_FRAMES = 2  # twice over
MIN_STEP = 24  # pixels between tiles, which bounds their number for a tiny target
MARGIN = 0.08  # the lead in score over every look-alike that makes a match unambiguous
GLIMPSE = 0.7  # the share of a confident score that is worth a closer look

# Yields the boxes to look around, and where (None for the next frame); receives the matches.
Steps = Generator[tuple[list[Box], Frame | None], list[Match], list[Match]]


class Snapshot(NamedTuple):
    """A frame that shows the target in `box`: whatever else matches in it is a look-alike."""

    frame: Frame
    box: Box


class _WithoutTarget(Frame):
    """A snapshot with its target painted out, which would else outshine a look-alike in the same window."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.frame, self.box = snapshot
        self.width, self.height = self.frame.width, self.frame.height

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        return self.frame.region(left, top, right, bottom)

    def crop(self, window: Window, size: int) -> np.ndarray:
        x, y, w, h = self.box
        place = [round(value * size / window.side) for value in (x - window.left, y - window.top, w, h)]
        return cv2.rectangle(self.frame.crop(window, size), place, window.fill, cv2.FILLED)


def _stayed(rival: Match, match: Match) -> bool:
    return _same_place(rival.box, match.box) and match.score < rival.score + 2 * MARGIN


def _same_place(first: Box, second: Box) -> bool:
    return first.holds(*second.centre) or second.holds(*first.centre)


def _distinct(matches: list[Match]) -> list[Match]:
    """The best few matches, with only one of each object."""
    kept: list[Match] = []
    for match in sorted(matches, key=lambda match: -match.score):
        if len(kept) < WINDOWS_A_FRAME and not any(_same_place(match.box, other.box) for other in kept):
            kept.append(match)
    return kept


class Recovery:
    def __init__(
        self,
        probe: Callable[[Frame, Box], Probe],
        last: Box,
        snapshot: Snapshot,
        confident: float,
        geometry: Geometry,
    ) -> None:
        self.probe, self.last, self.snapshot, self.confident = probe, last, snapshot, confident
        self.reach = (geometry.map_size - 1) * geometry.stride / geometry.template_size
        self.frame_size = (snapshot.frame.width, snapshot.frame.height)
        self.rivals: list[Match] = []
        self.found: Match | None = None
        self.steps = self._search()
        self.boxes, self.source = next(self.steps)

    def probes(self, frame: Frame) -> list[Probe]:
        self.frame_size = (frame.width, frame.height)
        return [self.probe(self.source or frame, box)._replace(cosine=0.0) for box in self.boxes]

    def observe(self, matches: list[Match]) -> Match | None:
        self.boxes, self.source = self.steps.send(matches)
        return self.found

    def _search(self) -> Steps:
        frame, box = self.snapshot
        census = yield from self._sweep(
            self._tiles(box, frame.width, frame.height), box, _WithoutTarget(self.snapshot)
        )
        self.rivals = [match for match in census if not _same_place(match.box, box)]
        # A target that was covered bit by bit has shrunk, so its earlier size is tried as well.
        for like in itertools.cycle([box, self.last]):
            tiles = self._tiles(like, *self.frame_size)
            glimpses = yield from self._sweep(tiles, like)
            matches = yield from self._follow(glimpses)
            if best := self._judge(matches):
                # A twin that came with it may have come after its own tile was looked at.
                earlier = tiles[: np.abs(tiles - complex(*best.box.centre)).argmin()]
                late = yield from self._sweep(earlier, like)
                self.found = self._judge((yield from self._follow(_distinct(matches + late))))
        return []

    def _tiles(self, like: Box, width: int, height: int) -> np.ndarray:
        """Centres, as x + yj, of windows for `like`'s size that cover the frame, from the last place out."""
        step = max(self.reach * context_side(like[2:]), MIN_STEP)
        columns, rows = math.ceil(width / step), math.ceil(height / step)
        x, y = (np.arange(columns) + 0.5) * width / columns, (np.arange(rows) + 0.5) * height / rows
        tiles = (x + 1j * y[:, None]).ravel()
        return tiles[np.abs(tiles - complex(*self.last.centre)).argsort(kind="stable")]

    def _sweep(self, tiles: np.ndarray, like: Box, source: Frame | None = None) -> Steps:
        best: list[Match] = []
        for start in range(0, len(tiles), WINDOWS_A_FRAME):
            places = tiles[start : start + WINDOWS_A_FRAME].tolist()
            matches = yield [Box.around(place.real, place.imag, like.w, like.h) for place in places], source
            best = _distinct(best + [match for match in matches if match.score > GLIMPSE * self.confident])
        return best

    def _follow(self, matches: list[Match]) -> Steps:
        """Track each match for a few frames. Returns the last matches, with their mean scores."""
        sizes, history = [match.box[2:] for match in matches], []
        for _ in range(CONFIRMING_FRAMES if matches else 0):
            boxes = [Box.around(*match.box.centre, *size) for match, size in zip(matches, sizes, strict=True)]
            matches = yield boxes, None
            history.append([match.score for match in matches])
        means = map(fmean, zip(*history, strict=True))
        return _distinct([match._replace(score=mean) for match, mean in zip(matches, means, strict=True)])

    def is_rival(self, match: Match) -> bool:
        return any(_stayed(rival, match) for rival in self.rivals)

    def _judge(self, matches: list[Match]) -> Match | None:
        """The one match that is confident and clearly better than anything it could be taken for."""
        fresh = [match for match in matches if not self.is_rival(match)]
        roaming = [rival for rival in self.rivals if not any(_stayed(rival, match) for match in matches)]
        bar = max([self.confident, *(other.score + MARGIN for other in fresh[1:] + roaming)])
        return fresh[0] if fresh and fresh[0].score > bar else None
