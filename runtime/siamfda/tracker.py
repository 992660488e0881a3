"""The trackers that users hold."""

import math
import os
import statistics
from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from siamfda.backends.base import MAX_TARGETS
from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.frames.accepting import as_frame
from siamfda.frames.base import MAX_FRAME_SIDE, ArrayFrame, Frame
from siamfda.model import Model
from siamfda.results import Result
from siamfda.settings import PRESET_NAMES, PRESETS, PUBLISHED_REPORT_SCALE, Settings
from siamfda.tracking.matching import find_matches
from siamfda.tracking.target import Target
from siamfda.tracking.watchful import WatchfulTarget

Engine = Model | str | os.PathLike[str] | None
Results = dict[Any, Result]


def checked_box(values: Sequence[float], frame: Frame) -> Box:
    try:
        if isinstance(values, str):
            raise TypeError
        box = Box(*map(float, values))
    except (TypeError, ValueError):
        raise InputError(f"the box is {values!r}; give four numbers: x, y, width, height") from None
    text = ",".join(f"{value:g}" for value in box)
    if not all(abs(value) <= 4 * MAX_FRAME_SIDE for value in box):
        raise InputError(f"the box {text} is not finite, or far larger than any frame; give pixels")
    if box.w <= 0 or box.h <= 0:
        raise InputError(f"the box {text} has no size; give x, y and a width and height above zero")
    if box.x >= frame.width or box.y >= frame.height or box.x + box.w <= 0 or box.y + box.h <= 0:
        raise InputError(
            f"the box {text} is outside the {frame.width}x{frame.height} frame; give x,y,w,h inside it"
        )
    return box


class _Clock:
    """Turns the frames' times into counts of dropped frames."""

    def __init__(self) -> None:
        self.last: float | None = None
        self.ticks = 0
        self.intervals: deque[float] = deque(maxlen=15)

    def dropped(self, time: float | None) -> int:
        if time is not None and not math.isfinite(time):
            raise InputError(f"the frame's time is {time}; give seconds, or None")
        last, self.last, self.ticks = self.last, time, self.ticks + 1
        if time is None or last is None or time <= last:
            return 0
        self.intervals.append(time - last)
        return max(round((time - last) / statistics.median_low(self.intervals)) - 1, 0)


class MultiTracker:
    """Follows named targets through one video. Use it from one thread at a time.

    `engine` is a plan's path, None for the bundled one, or a `Model` to share with other trackers.
    Further options (`backend`, `device`, `precision`, `threads`) are `Model`'s.
    """

    def __init__(
        self,
        engine: Engine = None,
        *,
        recover: bool = True,
        preset: str | None = None,
        settings: Settings | None = None,
        **options: Any,
    ) -> None:
        if preset not in (None, *PRESET_NAMES):
            raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESET_NAMES)}")
        if isinstance(engine, Model) and options:
            raise InputError(
                f"the model is loaded already; pass {', '.join(options)} to siamfda.Model instead"
            )
        self.model = engine if isinstance(engine, Model) else Model(engine, **options)
        self._owns_model = self.model is not engine
        self.settings = (settings or Settings()).over(PRESETS.get(preset or "", self.model.plan.settings))
        self._recover, self._preset = recover, preset
        self._targets: dict[Hashable, Target] = {}
        self._clock = _Clock()
        self._copy: Frame | None = None

    @property
    def results(self) -> Results:
        """Each target's latest result; for one just added, its starting box."""
        return {name: target.result for name, target in self._targets.items()}

    def add(self, name: Hashable, frame: object, box: Sequence[float]) -> Result:
        """Start following `box` (x, y, w, h) in `frame`. Adding a name again restarts it."""
        if name not in self._targets and len(self._targets) >= MAX_TARGETS:
            raise InputError(f"a tracker follows at most {MAX_TARGETS} targets; remove one first")
        picture = as_frame(frame)
        start = (self.model, picture, checked_box(box, picture), self.settings)
        if self._preset is None:
            self._share_copy(picture)
            self._targets[name] = WatchfulTarget(*start, self._recover, self._clock.ticks)
        else:
            self._targets[name] = Target(*start, PUBLISHED_REPORT_SCALE if self._preset in PRESETS else 1)
        return self._targets[name].result

    def _share_copy(self, picture: Frame) -> None:
        """Targets that start in one picture need only one copy of it."""
        if self._recover and isinstance(picture, ArrayFrame):
            if self._copy is not None and np.array_equal(self._copy.pixels(), picture.pixels()):
                picture.kept = self._copy
            self._copy = picture.kept

    def remove(self, name: Hashable) -> None:
        if self._targets.pop(name, None) is None:
            raise InputError(f"there is no target {name!r}; the targets are {list(self._targets)}")

    def update(self, frame: object, time: float | None = None) -> Results:
        """Find every target in the next frame. With `time`, in seconds, dropped frames are allowed for."""
        return update_together([(self, frame, time)])[0]

    def close(self) -> None:
        """Forget the targets, and free the model unless it was passed in."""
        self._targets.clear()
        if self._owns_model:
            self.model.close()

    def __enter__(self) -> "MultiTracker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def update_together(steps: Sequence[tuple[MultiTracker, object, float | None]]) -> list[Results]:
    """`update` for each (tracker, frame, time), in one batch. The trackers share one model."""
    models = {tracker.model for tracker, _, _ in steps}
    if len(models) != 1:
        raise InputError(
            f"trackers that update together need one model, not {len(models)}; share a siamfda.Model"
        )
    frames = [as_frame(frame) for _, frame, _ in steps]
    asked = []
    for (tracker, _, time), frame in zip(steps, frames, strict=True):
        dropped = tracker._clock.dropped(time)
        asked += [(target, frame, target.probes(frame, dropped)) for target in tracker._targets.values()]
    matches = find_matches(
        models.pop(), [(probe, target.kernels) for target, _, probes in asked for probe in probes]
    )
    start = 0
    for target, frame, probes in asked:
        target.observe(frame, matches[start : start + len(probes)])
        start += len(probes)
    return [tracker.results for tracker, _, _ in steps]


class Tracker:
    """Follows one target, with the calls of OpenCV's trackers. It takes `MultiTracker`'s arguments."""

    def __init__(self, engine: Engine = None, **options: Any) -> None:
        self._targets = MultiTracker(engine, **options)
        self.model = self._targets.model

    @property
    def result(self) -> Result:
        for result in self._targets.results.values():
            return result
        raise InputError("the tracker has no target; call init(frame, box) first")

    def init(self, frame: object, box: Sequence[float]) -> None:
        self._targets.add(None, frame, box)

    def update(self, frame: object, time: float | None = None) -> tuple[bool, Box]:
        """Whether the target was seen in the next frame, and its box or else its last known one."""
        self._targets.update(frame, time)
        result = self.result
        return result.found, result.box

    def close(self) -> None:
        self._targets.close()

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
