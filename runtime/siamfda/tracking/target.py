"""One target's state, and the published rules by which it follows the network."""

import math

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame, Window
from siamfda.model import Model
from siamfda.results import Result
from siamfda.settings import Settings
from siamfda.tracking.kalman import Kalman
from siamfda.tracking.matching import Match, Probe, context_side, take_template, window_side

MIN_SIZE = 10  # pixels


class Target:
    """Follows the published tracker step for step. `report_scale` is its shrinking of the reported box."""

    min_size: float = MIN_SIZE

    def __init__(
        self, model: Model, frame: Frame, box: Box, settings: Settings, report_scale: float = 1
    ) -> None:
        self.geometry, self.settings, self.report_scale = model.plan.geometry, settings, report_scale
        self.box, self.fill = box, frame.mean_colour
        self.kalman = Kalman(complex(*box.centre))
        self.kernels = take_template(model, self.window(frame, box, self.geometry.template_size), box)
        self.result = Result(box, 1.0, "tracking")

    def window(self, frame: Frame, box: Box, crop_size: int) -> Window:
        side = window_side(box, crop_size, self.geometry)
        x, y = box.centre
        return Window(frame, math.floor(x - side / 2), math.floor(y - side / 2), side, self.fill)

    def probe(self, frame: Frame, box: Box) -> Probe:
        window = self.window(frame, box, self.geometry.search_size)
        scale = self.geometry.template_size / context_side(box[2:])
        return Probe(window, box.centre, scale, (box.w, box.h), self.settings.window, self.settings.penalty)

    def probes(self, frame: Frame, dropped: int) -> list[Probe]:
        """What to ask of this frame, which follows `dropped` frames that were never seen."""
        return [self.probe(frame, self.box)]

    def observe(self, frame: Frame, matches: list[Match]) -> None:
        """Take in the answers to this frame's probes, and set `result`."""
        match = matches[0]
        self.kalman.correct(complex(*match.box.centre))
        self.kalman.predict()
        top = float(np.max(match.map.scores))
        seen = top >= self.settings.threshold and top > 0
        if seen:
            self.follow(frame, match)
        else:
            self.move(frame, self.kalman.position, self.box.w, self.box.h)
        box = self.box
        if self.report_scale != 1:
            box = Box(box.x - 0.5, box.y - 0.5, box.w * self.report_scale, box.h * self.report_scale)
        self.result = Result(box, match.score, "tracking" if seen else "occluded", match.map)

    def follow(self, frame: Frame, match: Match) -> None:
        rate = self.settings.rate * match.penalty * match.score
        w, h = self.box.w + rate * (match.box.w - self.box.w), self.box.h + rate * (match.box.h - self.box.h)
        self.move(frame, complex(*match.box.centre), w, h)

    def move(self, frame: Frame, centre: complex, w: float, h: float) -> None:
        self.box = Box.around(
            max(0.0, min(centre.real, frame.width)),
            max(0.0, min(centre.imag, frame.height)),
            float(max(self.min_size, min(w, frame.width))),
            float(max(self.min_size, min(h, frame.height))),
        )
