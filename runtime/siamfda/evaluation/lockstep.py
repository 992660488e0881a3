"""Two backends or precisions, compared on identical windows.

One changed cell alters the rest of a track, so whole runs say little about how far two backends agree. Here
a tracker on the reference follows the target, and in each frame both search around its last box.
"""

import math
from collections.abc import Iterable

import numpy as np

from siamfda.backends.base import Maps
from siamfda.backends.verify import relative_error
from siamfda.boxes import Box
from siamfda.frames.base import Frame, Window
from siamfda.jobs.labelled import TARGET, readable_frames, starting_box
from siamfda.jobs.loop import Pass, follow
from siamfda.jobs.options import TrackerOptions
from siamfda.labels.sequences import Sequence
from siamfda.model import Model
from siamfda.plan import Geometry
from siamfda.tracking.matching import take_template, window_side

AGREEING = 0.8  # the overlap of two boxes that count as the same


def _window(frame: Frame, box: Box, crop_size: int, geometry: Geometry) -> Window:
    side = window_side(box, crop_size, geometry)
    left, top = (round(middle - (side - 1) / 2) for middle in box.centre)
    return Window(frame, left, top, side, frame.mean_colour)


def _best_box(maps: Maps, geometry: Geometry, window_weight: float) -> Box:
    """In crop pixels: the box of the cell with the best score, with cells near the centre preferred."""
    hann = np.hanning(geometry.map_size)
    scores = (1 + np.tanh(maps.cls[0, 0] / 2)) / 2
    merits = (1 - window_weight) * scores + window_weight * np.outer(hann, hann)
    row, column = divmod(int(merits.argmax()), geometry.map_size)
    left, top, right, bottom = maps.loc[0, :, row, column].tolist()
    return Box(column * geometry.stride - left, row * geometry.stride - top, left + right, top + bottom)


def compare(
    rules: TrackerOptions, sequence: Sequence, reference: Model, other: Model
) -> tuple[np.ndarray, list[str]]:
    """For each frame, the errors of `cls` and `loc` and the two boxes' overlap; and word of any damage."""
    geometry, models = reference.plan.geometry, (reference, other)
    tracker, damage = rules.tracker(reference), list[str]()
    rows, templates, last_box = [], [], None
    for timed in follow(readable_frames(sequence, damage), Pass(tracker)):
        if last_box is not None:
            window = _window(timed.frame, last_box, geometry.search_size, geometry)
            expected, maps = (model.search([window], [t]) for model, t in zip(models, templates, strict=True))
            first, second = (_best_box(one, geometry, tracker.settings.window) for one in (expected, maps))
            errors = relative_error(maps.cls, expected.cls), relative_error(maps.loc, expected.loc)
            rows.append((*errors, first.overlap(second)))
        # A window with no target in it would compare noise, so a lost target starts again from the truth.
        result = tracker.results.get(TARGET)
        if result is not None and result.status != "lost":
            last_box = result.box
        elif last_box := starting_box(sequence, timed):
            tracker.add(TARGET, timed.frame, last_box)
            window = _window(timed.frame, last_box, geometry.template_size, geometry)
            templates = [take_template(model, window, last_box) for model in models]
    return np.array(rows).reshape(-1, 3), damage


def figures(parts: Iterable[np.ndarray]) -> dict[str, float]:
    rows = np.concatenate(list(parts))
    cls, loc, overlap = rows.T if len(rows) else np.full((3, 1), math.nan)
    return {
        "cls error": cls.mean(),
        "worst cls": cls.max(),
        "loc error": loc.mean(),
        "worst loc": loc.max(),
        "box IoU": overlap.mean(),
        f"IoU < {AGREEING}": 1 - (overlap >= AGREEING).mean() if len(rows) else math.nan,
    }
