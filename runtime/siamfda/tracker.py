"""The trackers that users hold."""

import copy
import os
import weakref
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from siamfda._util.version import __version__
from siamfda.backends.base import MAX_TARGETS
from siamfda.boxes import Box
from siamfda.errors import InputError
from siamfda.frames.base import MAX_FRAME_SIDE, Frame
from siamfda.model import Model
from siamfda.plan import Plan
from siamfda.results import Result
from siamfda.settings import PRESET_NAMES, PRESETS, Rules, Settings
from siamfda.tracking import saving
from siamfda.tracking.matching import carry_out
from siamfda.tracking.state import RECORDS, Configuration, State

Engine = Model | Plan | str | os.PathLike[str] | None
Results = dict[Any, Result]


def as_box(values: Sequence[float]) -> Box:
    try:
        if isinstance(values, str):
            raise TypeError
        return Box(*map(float, values))
    except (TypeError, ValueError):
        raise InputError(f"the box is {values!r}; give four numbers: x, y, width, height") from None


def checked_box(values: Sequence[float], frame: Frame) -> Box:
    box = as_box(values)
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


def _is_plain(name: object) -> bool:
    if type(name) is tuple:
        return all(map(_is_plain, name))
    return name is None or isinstance(name, str | int | float | np.integer)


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
        rules: Rules | None = None,
        rgb: bool = False,
        **options: Any,
    ) -> None:
        if preset not in (None, *PRESET_NAMES):
            raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESET_NAMES)}")
        if isinstance(engine, Model) and options:
            raise InputError(
                f"the model is loaded already; pass {', '.join(options)} to siamfda.Model instead"
            )
        self.model = engine if isinstance(engine, Model) else Model(engine, **options)
        self._model_options = options
        # A model that was loaded here belongs to this tracker and its copies; the last to close frees it.
        self._owners = None if self.model is engine else weakref.WeakSet([self])
        plan = self.model.plan
        settings = (settings or Settings()).over(PRESETS.get(preset or "", plan.settings))
        self._state = State.new(Configuration(settings, rules or plan.rules, preset, recover, rgb))

    @property
    def settings(self) -> Settings:
        return self._state.configuration.settings

    @property
    def rules(self) -> Rules:
        return self._state.configuration.rules

    @property
    def results(self) -> Results:
        """Each target's latest result; for one just added, its starting box."""
        targets = self._state.tracking.targets
        return {name: targets[key].result for name, key in self._state.keys.items()}

    def add(self, name: Hashable, frame: object, box: Sequence[float]) -> Result:
        """Start following `box` (x, y, w, h) in `frame`. Adding a name again restarts it."""
        state = self._state
        if name not in state.keys and len(state.keys) >= MAX_TARGETS:
            raise InputError(f"a tracker follows at most {MAX_TARGETS} targets; remove one first")
        if state.keys.keys() <= {name}:  # with no other target, this may be another video
            state = State.new(state.configuration)
        picture, key = state.converter.convert(frame), state.keys.get(name, state.next_key)
        state.tracking.add(key, self.model, picture, checked_box(box, picture))
        state.keys[name], state.next_key, self._state = key, state.next_key + 1, state
        return state.tracking.targets[key].result

    def remove(self, name: Hashable) -> None:
        state = self._state
        if name not in state.keys:
            raise InputError(f"there is no target {name!r}; the targets are {list(state.keys)}")
        del state.tracking.targets[state.keys.pop(name)]

    def update(self, frame: object, time: float | None = None) -> Results:
        """Find every target in the next frame. With `time`, in seconds, dropped frames are allowed for."""
        return update_together([(self, frame, time)])[0]

    def state(self) -> bytes:
        """All that the tracker remembers, for `restore` with the same release and plan."""
        for name in self._state.keys:
            if not _is_plain(name):
                raise InputError(f"the name {name!r} cannot be saved; use strings, numbers or tuples of them")
        return saving.to_bytes(self._state, self._identity())

    def restore(self, state: bytes) -> None:
        """Go on from where a tracker was when it gave `state`, with its targets, settings and rules."""
        restored = saving.from_bytes(state, self._identity(), RECORDS)
        if not isinstance(restored, State):
            raise InputError("the state is not a tracker's; save it again")
        self._state = restored

    def _identity(self) -> dict[str, str]:
        return {"release": __version__, "plan": self.model.plan.digest[:16]}

    def __getstate__(self) -> tuple[Any, ...]:
        # Another precision would give other boxes.
        options = self._model_options | {"precision": self.model.backend.precision}
        # The names go apart, so that they may be of any class.
        state = saving.to_bytes(replace(self._state, keys={}), self._identity())
        return self.model.plan, options, state, self._state.keys

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        plan, options, state, keys = pickled
        MultiTracker.__init__(self, plan, **options)
        self.restore(state)
        self._state.keys = dict(keys)

    def __copy__(self) -> "MultiTracker":
        """A tracker that goes on by itself from here, on the same model."""
        twin = MultiTracker(self.model)
        twin._state = replace(copy.deepcopy(replace(self._state, keys={})), keys=dict(self._state.keys))
        twin._model_options, twin._owners = self._model_options, self._owners
        if self._owners is not None:
            self._owners.add(twin)
        return twin

    def __deepcopy__(self, memo: object) -> "MultiTracker":
        return self.__copy__()

    def close(self) -> None:
        """Forget the targets, and free the model unless it was passed in."""
        self._state = State.new(self._state.configuration)
        if self._owners is not None:
            self._owners.discard(self)
            if not self._owners:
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
    model, works = models.pop(), []
    for tracker, frame, time in steps:
        state = tracker._state
        works.append(state.tracking.update(model, state.converter.convert(frame), state.clock.dropped(time)))
    carry_out(model, works)
    return [tracker.results for tracker, _, _ in steps]


class Tracker:
    """Follows one target, with the calls of OpenCV's trackers. It takes `MultiTracker`'s arguments."""

    def __init__(self, engine: Engine = None, **options: Any) -> None:
        self._targets = MultiTracker(engine, **options)

    @property
    def model(self) -> Model:
        return self._targets.model

    @property
    def result(self) -> Result:
        for result in self._targets.results.values():
            return result
        raise InputError("the tracker has no target; call init(frame, box) first")

    def init(self, frame: object, box: Sequence[float]) -> None:
        self._targets.add(None, frame, box)

    def update(self, frame: object, time: float | None = None) -> tuple[bool, Box]:
        """Whether the target was seen in the next frame, and its box or else the best guess at it."""
        self._targets.update(frame, time)
        result = self.result
        return result.found, result.box

    def state(self) -> bytes:
        """All that the tracker remembers, for `restore` with the same release and plan."""
        return self._targets.state()

    def restore(self, state: bytes) -> None:
        """Go on from where a `Tracker` was when it gave `state`."""
        before = self._targets._state
        self._targets.restore(state)
        if self._targets.results.keys() - {None}:
            self._targets._state = before
            raise InputError("the state is a MultiTracker's; restore it into one of those")

    def __copy__(self) -> "Tracker":
        return copy.deepcopy(self)

    def close(self) -> None:
        self._targets.close()

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
