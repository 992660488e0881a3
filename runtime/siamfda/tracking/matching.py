"""Asking the network where a target is: windows and templates go in, and maps come out."""

import math
from collections.abc import Generator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame, Window
from siamfda.frames.crop import Colour, fade_context
from siamfda.model import Model
from siamfda.plan import Geometry
from siamfda.results import ScoreMap

Outcome = TypeVar("Outcome")


def context_side(size: Any) -> Any:
    """The side of the square that holds a target and its context. `size` is w and h: numbers or arrays."""
    margin = (size[0] + size[1]) / 2
    return ((size[0] + margin) * (size[1] + margin)) ** 0.5


def window_side(box: Box, crop_size: int, geometry: Geometry) -> int:
    """In frame pixels. A template holds the target and its context, and a search crop has the same scale."""
    return max(round(context_side(box[2:]) * crop_size / geometry.template_size), 1)


def centred_window(frame: Frame, box: Box, crop_size: int, geometry: Geometry, fill: Colour) -> Window:
    """The window of whole pixels whose centre is nearest to the box's."""
    side = window_side(box, crop_size, geometry)
    x, y = box.centre
    return Window(frame, math.floor(x - side / 2 + 1), math.floor(y - side / 2 + 1), side, fill)


@cache
def cell_offsets(geometry: Geometry) -> np.ndarray:
    """[2, cells]: each map cell's x and y, in crop pixels from the crop's centre."""
    line = geometry.stride * (np.arange(geometry.map_size, dtype=np.float32) - geometry.map_size // 2)
    return np.stack(np.meshgrid(line, line)).reshape(2, -1)


def template_crop(window: Window, box: Box, geometry: Geometry) -> np.ndarray:
    size = geometry.template_size
    corner = (box.x - window.left, box.y - window.top)
    edges = [edge * size / window.side - size / 2 for edge in (*corner, corner[0] + box.w, corner[1] + box.h)]
    return fade_context(window.crop(size), edges, geometry.fade)


def take_template(model: Model, window: Window, box: Box) -> np.ndarray:
    """What the network keeps of the target that is in `box`, from a template of `window`."""
    if model.plan.geometry.fade:
        window = Window.whole(template_crop(window, box, model.plan.geometry))
    return model.template(window)


class Question(NamedTuple):
    """Where in this window is the target that gave this template?"""

    window: Window
    template: np.ndarray
    narrow: bool = False  # whether the window is for the narrow search crop


class Answer(NamedTuple):
    """The network's maps for one window. A cell whose outputs were not finite has a score of zero."""

    scores: np.ndarray  # [cells], 0 to 1
    sides: np.ndarray  # [4, cells]: crop pixels from the cell to the left, top, right and bottom side
    features: np.ndarray | None  # [channels, F, F], where the backend gives them
    geometry: Geometry
    centre: tuple[float, float]  # the place in the frame of the middle cell
    scale: float  # crop pixels to a frame pixel

    def score_map(self) -> ScoreMap:
        side = self.geometry.map_size
        extent = side * self.geometry.stride / self.scale
        return ScoreMap(self.scores.reshape(side, side), Box.around(*self.centre, extent, extent))


# Work that needs the network yields its questions and is sent their answers, so that the questions of many
# targets and trackers can go in one batch.
Asking = Generator[list[Question], list[Answer], Outcome]


def ask(model: Model, questions: Sequence[Question]) -> list[Answer]:
    sizes = {question.narrow for question in questions}
    if len(sizes) == 1:
        return _ask_one_size(model, questions)
    answers = {size: iter(_ask_one_size(model, [q for q in questions if q.narrow == size])) for size in sizes}
    return [next(answers[question.narrow]) for question in questions]


def _ask_one_size(model: Model, questions: Sequence[Question]) -> list[Answer]:
    windows, templates, (narrow, *_) = zip(*questions, strict=True)
    geometry, count = model.plan.geometry.narrow if narrow else model.plan.geometry, len(questions)
    maps = model.search(windows, templates, narrow)
    logits, sides = maps.cls.reshape(count, -1), maps.loc.reshape(count, 4, -1)
    with np.errstate(all="ignore"):
        scores = 1 / (1 + np.exp(-logits))
        if not (math.isfinite(logits.sum() + sides.sum()) and sides.min() > 0):
            usable = np.isfinite(logits + np.log(sides[:, :2] + sides[:, 2:]).sum(1))
            scores, sides = np.where(usable, scores, np.float32(0)), np.where(usable[:, None], sides, 1)
    return [
        Answer(
            scores[index],
            sides[index],
            None if maps.features is None else maps.features[index],
            geometry,
            (window.left + (window.side - 1) / 2, window.top + (window.side - 1) / 2),
            geometry.search_size / window.side,
        )
        for index, window in enumerate(windows)
    ]


def together(works: Sequence[Asking[None]]) -> Asking[None]:
    """Do several pieces of work side by side, with one list of questions for each round."""
    waiting = [(work, asked) for work in works if (asked := next(work, None)) is not None]
    while waiting:
        answers = iter((yield [question for _, asked in waiting for question in asked]))
        answered, waiting = waiting, []
        for work, asked in answered:
            try:
                waiting.append((work, work.send([next(answers) for _ in asked])))
            except StopIteration:
                continue


def carry_out(model: Model, works: Sequence[Asking[None]]) -> None:
    model.require_open()
    work = together(works)
    try:
        questions = next(work)
        while True:
            questions = work.send(ask(model, questions) if questions else [])
    except StopIteration:
        return
