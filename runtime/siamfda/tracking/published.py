"""The published tracker's rules, step for step."""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame, Window
from siamfda.frames.crop import Colour
from siamfda.model import Model
from siamfda.results import Result
from siamfda.settings import Settings
from siamfda.tracking.kalman import Kalman
from siamfda.tracking.matching import (
    Answer,
    Asking,
    Question,
    cell_offsets,
    context_side,
    take_template,
    window_side,
)

MIN_SIZE = 10  # pixels


@dataclass
class PublishedTarget:
    box: Box
    fill: Colour
    template: np.ndarray
    kalman: Kalman
    result: Result


@cache
def _cosine_window(side: int) -> np.ndarray:
    return np.outer(np.hanning(side), np.hanning(side)).ravel()


def _window(model: Model, frame: Frame, box: Box, crop_size: int, fill: Colour) -> Window:
    """Up to a pixel left of and above the box, as the published code rounds it."""
    side = window_side(box, crop_size, model.plan.geometry)
    x, y = box.centre
    return Window(frame, math.floor(x - side / 2), math.floor(y - side / 2), side, fill)


@dataclass
class PublishedTracking:
    """Each target is followed alone, and is never lost."""

    settings: Settings
    report_scale: float  # the published code shrinks the box that it reports
    targets: dict[int, PublishedTarget] = field(default_factory=dict)

    def add(self, key: int, model: Model, frame: Frame, box: Box) -> None:
        fill = frame.mean_colour
        window = _window(model, frame, box, model.plan.geometry.template_size, fill)
        template, kalman = take_template(model, window, box), Kalman(complex(*box.centre))
        self.targets[key] = PublishedTarget(box, fill, template, kalman, Result(box, 1.0, "tracking"))

    def update(self, model: Model, frame: Frame, dropped: int) -> Asking[None]:
        size, targets = model.plan.geometry.search_size, list(self.targets.values())
        answers = yield [Question(_window(model, frame, t.box, size, t.fill), t.template) for t in targets]
        for target, answer in zip(targets, answers, strict=True):
            # The published code ignores the window's rounding to whole pixels.
            scale = answer.geometry.template_size / context_side(target.box[2:])
            self._follow(target, frame, answer._replace(centre=target.box.centre, scale=scale))

    def _best_cell(self, expected: Box, answer: Answer) -> tuple[Box, float, float]:
        """Its box, its score, and its penalty: 1 for a box of the expected shape, and less for others."""
        if not answer.scores.any():
            return expected, 0.0, 0.0
        sizes = (answer.sides[:2] + answer.sides[2:]) / answer.scale
        ratios = (
            context_side(sizes) / context_side(expected[2:]),
            sizes[0] / sizes[1] * expected.h / expected.w,
        )
        penalties = np.exp(self.settings.penalty * (1 - np.exp(np.abs(np.log(ratios)).sum(0))))
        weight = self.settings.window
        merits = (1 - weight) * penalties * answer.scores + weight * _cosine_window(answer.geometry.map_size)
        best = int(np.where(answer.scores > 0, merits, -1).argmax())
        offset = (
            cell_offsets(answer.geometry)[:, best] + (answer.sides[2:, best] - answer.sides[:2, best]) / 2
        )
        x, y = (np.array(answer.centre) + offset / answer.scale).tolist()
        return Box.around(x, y, *sizes[:, best].tolist()), answer.scores.item(best), penalties.item(best)

    def _follow(self, target: PublishedTarget, frame: Frame, answer: Answer) -> None:
        match, score, penalty = self._best_cell(target.box, answer)
        centre, (w, h), kalman = complex(*match.centre), target.box[2:], target.kalman
        kalman.correct(centre)
        kalman.predict()
        top = float(answer.scores.max())
        seen = top >= self.settings.threshold and top > 0
        if seen:
            rate = self.settings.rate * penalty * score
            w, h = w + rate * (match.w - w), h + rate * (match.h - h)
        else:
            centre = kalman.position
        box = target.box = Box.around(
            max(0.0, min(centre.real, frame.width)),
            max(0.0, min(centre.imag, frame.height)),
            float(max(MIN_SIZE, min(w, frame.width))),
            float(max(MIN_SIZE, min(h, frame.height))),
        )
        if self.report_scale != 1:
            box = Box(box.x - 0.5, box.y - 0.5, box.w * self.report_scale, box.h * self.report_scale)
        velocity = kalman.velocity.real, kalman.velocity.imag
        target.result = Result(box, score, "tracking" if seen else "occluded", answer.score_map(), velocity)
