"""Drawing results on frames: what to draw, in which colours, and how."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.frames.base import Bounds, Frame
from siamfda.frames.crop import Colour, resizing
from siamfda.results import Result, ScoreMap
from siamfda.video import privacy
from siamfda.video.canvas import BgrCanvas, Canvas
from siamfda.video.captions import Captions, drawing_unit
from siamfda.video.source import TimedFrame

DRAW_ITEMS = ("boxes", "names", "scores", "trails", "frame", "blur")
# BGR. They are far apart for the eye, and light enough for black text.
COLOURS: list[Colour] = [
    (80, 220, 60),  # green
    (30, 150, 255),  # orange
    (255, 190, 70),  # sky blue
    (230, 80, 255),  # magenta
    (50, 240, 255),  # yellow
    (70, 70, 255),  # red
    (225, 255, 60),  # turquoise
    (255, 120, 130),  # violet
    (245, 245, 245),  # white
    (185, 160, 255),  # pink
    (60, 150, 165),  # olive
    (140, 145, 20),  # teal
]
TRAIL_SECONDS = 2.0
LONGEST_NAME = 32  # characters
SCORE_MAP_OPACITY = 0.8

Results = Mapping[str, Result]


@dataclass(frozen=True)
class Drawing:
    """What to draw."""

    boxes: bool = True
    names: bool = True
    scores: bool = False
    trails: bool = False
    frame: bool = False
    blur: bool = False
    score_maps: bool = False

    @classmethod
    def parse(cls, items: str | Iterable[str], score_maps: bool = False) -> "Drawing":
        words = (items if isinstance(items, str) else ",".join(items)).lower().replace(",", " ").split()
        for word in words:
            if word not in (*DRAW_ITEMS, "none"):
                raise InputError(f"cannot draw {word!r}; choose from {', '.join(DRAW_ITEMS)}, or none")
        return cls(**{item: item in words for item in DRAW_ITEMS}, score_maps=score_maps)


class Palette:
    """A target keeps its colour, and shares it with no other in the picture while there are enough."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}

    def colours(self, names: Iterable[str]) -> dict[str, Colour]:
        names = list(names)
        uses = Counter(self._places[name] for name in names if name in self._places)
        for name in names:
            if name not in self._places:
                first = int(name[-9:]) - 1 if name.isdecimal() else len(self._places)
                in_turn = [(first + offset) % len(COLOURS) for offset in range(len(COLOURS))]
                self._places[name] = min(in_turn, key=uses.__getitem__)
                uses[self._places[name]] += 1
        return {name: COLOURS[self._places[name]] for name in names}


class Painter:
    """Draws the frames of one video. Trails and blur depend on the frames that were drawn just before."""

    def __init__(self, drawing: Drawing) -> None:
        self.drawing, self.palette, self.cover = drawing, Palette(), privacy.Cover()
        self._trails: dict[str, deque[tuple[float, float, float]]] = {}  # each point's time, x and y

    def forget_motion(self) -> None:
        """The next frame does not follow the last."""
        self._trails, self.cover = {}, privacy.Cover()

    def image(self, timed: TimedFrame, results: Results) -> np.ndarray:
        """The drawn frame as BGR."""
        canvas = BgrCanvas(timed.frame)
        self.paint(canvas, timed, results)
        return canvas.image

    def paint(self, canvas: Canvas, timed: TimedFrame, results: Results, area: Box | None = None) -> None:
        """The canvas holds the frame, or only its `area`."""
        view, colours = _View(canvas, area), self.palette.colours(results)
        if self.drawing.blur:
            for covered in self.cover.areas(timed.number, timed.time, results):
                canvas.blur(view.bounds(covered), privacy.CELLS)
        for result in results.values():
            if self.drawing.score_maps and result.score_map:
                _draw_score_map(canvas, result.score_map._replace(area=view.box(result.score_map.area)))
        thickness = round(2 * drawing_unit(canvas))
        if self.drawing.trails:
            for name, points in self._extend_trails(timed.time, results).items():
                canvas.line(view.points(np.array(points)[:, 1:]), colours[name], thickness)
        for name, result in results.items():
            if self.drawing.boxes and result.status != "lost":
                _draw_box(canvas, view.bounds(result.box), colours[name], thickness, whole=result.found)
        self._draw_captions(view, timed, results, colours)

    def _extend_trails(self, time: float, results: Results) -> dict[str, deque[tuple[float, float, float]]]:
        followed = {name: result for name, result in results.items() if result.status != "lost"}
        self._trails = {name: self._trails.get(name, deque()) for name in followed}
        for name, trail in self._trails.items():
            trail.append((time, *followed[name].box.centre))
            while trail[0][0] < time - TRAIL_SECONDS:
                trail.popleft()
        return self._trails

    def _draw_captions(
        self, view: "_View", timed: TimedFrame, results: Results, colours: Mapping[str, Colour]
    ) -> None:
        captions = Captions(view.canvas)
        if self.drawing.frame:
            captions.at(f"frame {timed.number}, {timed.time:.2f} s", 0, 0)
        for name, result in results.items():
            if not (text := caption(name, result, self.drawing)):
                continue
            if result.status == "lost":
                captions.at(text, 0, view.canvas.height - captions.height, colours[name])
            elif view.canvas.clipped(bounds := view.bounds(result.box)):
                captions.beside(text, bounds, colours[name])


def caption(name: str, result: Result, drawing: Drawing) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    name = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."
    detail = result.status if not result.found else f"{result.score:.0%}" if drawing.scores else ""
    if drawing.names:
        return f"{name} ({detail})" if detail else name
    return detail if drawing.scores else ""


class _View:
    """From the frame's pixels to those of a canvas."""

    def __init__(self, canvas: Canvas, area: Box | None) -> None:
        self.canvas = canvas
        area = area or Box(0, 0, canvas.width, canvas.height)
        self._left, self._top, self._scale = area.x, area.y, canvas.width / area.w

    def points(self, points: np.ndarray) -> np.ndarray:
        return (points - (self._left, self._top)) * self._scale

    def box(self, box: Box) -> Box:
        return Box(*(value * self._scale for value in (box.x - self._left, box.y - self._top, box.w, box.h)))

    def bounds(self, box: Box) -> Bounds:
        return _bounds(self.box(box))


def _bounds(box: Box) -> Bounds:
    x, y, w, h = box.rounded()
    return x, y, x + w, y + h


def _draw_box(canvas: Canvas, bounds: Bounds, colour: Colour, thickness: int, whole: bool) -> None:
    """A box that is not `whole` shows only its corners."""
    step = max(canvas.steps)  # lines on whole pixels of every plane keep one thickness as they move
    left, top, right, bottom = (round(edge / step) * step for edge in bounds)
    thickness = max(thickness // step, 1) * step
    across, down = (
        [(low, high)] if whole else _ends(low, high) for low, high in ((left, right), (top, bottom))
    )
    for low, high in across:
        for y in (top, bottom - thickness):
            canvas.fill((low, y, high, y + thickness), colour)
    for low, high in down:
        for x in (left, right - thickness):
            canvas.fill((x, low, x + thickness, high), colour)


def _ends(low: int, high: int) -> list[tuple[int, int]]:
    quarter = (high - low) // 4
    return [(low, low + quarter), (high - quarter, high)]


def _draw_score_map(canvas: Canvas, score_map: ScoreMap) -> None:
    area, cells = score_map.area, len(score_map.scores)
    if not (bounds := canvas.clipped(_bounds(area))):
        return
    left, top, right, bottom = bounds
    across, down = cells / area.w, cells / area.h
    to_cells = resizing((left - area.x) * across, (top - area.y) * down, across, down)[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    scores = cv2.warpAffine(score_map.scores, to_cells, (right - left, bottom - top), flags=flags)
    colours = cv2.applyColorMap(cv2.convertScaleAbs(scores, alpha=255), cv2.COLORMAP_TURBO)
    canvas.blend(bounds, colours, SCORE_MAP_OPACITY * scores)


def with_grid(frame: Frame) -> np.ndarray:
    """The frame as BGR under a grid, from which a box's coordinates can be read."""
    canvas = BgrCanvas(frame)
    step = next(step for step in (50, 100, 200, 500, 1000, 2000) if max(canvas.image.shape) <= 20 * step)
    for lines in (canvas.image[::step], canvas.image[:, ::step]):
        lines[:] = np.where(lines.mean(2, keepdims=True) < 150, 255, 0)
    captions = Captions(canvas)
    for x in range(0, frame.width, step):
        captions.at(str(x), x + 2, 0)
    for y in range(step, frame.height, step):
        captions.at(str(y), 0, y - captions.height)
    return canvas.image
