"""Smoothing tracks without lag: each box is fitted to as many frames after it as before it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from siamfda.boxes import Box
from siamfda.jobs.step import Event, Step
from siamfda.results import Result

REACH = 5  # frames on each side
LARGEST_MOVE = 0.04  # of the box's size; a larger jerk is real motion, such as a bounce or a shaken camera


@lru_cache(maxsize=256)
def _weights(offsets: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For values at `offsets` from -1 to 1, what gives the value at 0 of their parabola, and of their line.

    A parabola keeps the turns of a path, and a line steadies a size more. Near frames count most.
    """
    roots = np.sqrt(1 - (np.array(offsets) * len(offsets) / (len(offsets) + 1)) ** 2)
    parabola, line = (
        np.linalg.pinv(np.vander(offsets, terms) * roots[:, None])[-1] * roots for terms in (3, 2)
    )
    return parabola, line


def smoothed(events: Iterable[Event]) -> Iterator[Event]:
    """The events, with each step held back by `REACH` steps and smoothed. Keyframes keep their boxes."""
    earlier: deque[Step] = deque(maxlen=REACH)  # the latest first, as they were before smoothing
    held: deque[Step] = deque()

    def release() -> Step:
        step = held.popleft()
        results = {name: _smoothed_result(name, earlier, step, held) for name in step.results}
        earlier.appendleft(step)
        return replace(step, results=results)

    for event in events:
        if not isinstance(event, Step):
            yield event
            continue
        held.append(event)
        if len(held) > REACH:
            yield release()
    while held:
        yield release()


def _smoothed_result(name: str, earlier: Iterable[Step], step: Step, later: Iterable[Step]) -> Result:
    result = step.results[name]
    steps = deque([step])
    # The span stays centred, and stops short of a restart, a loss or an end on either side.
    for before, after in zip(earlier, later, strict=False):
        if not (_continues(before, steps[0], name) and _continues(steps[-1], after, name)):
            break
        steps.appendleft(before)
        steps.append(after)
    span = max(step.time - steps[0].time, steps[-1].time - step.time)
    if span <= 0:
        return result
    parabola, line = _weights(tuple(round((one.time - step.time) / span, 3) for one in steps))
    boxes = np.array([one.results[name].box for one in steps])
    centres, sizes = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]
    centre, size = centres[len(steps) // 2], sizes[len(steps) // 2]
    limit = LARGEST_MOVE * size
    x, y = np.clip(parabola @ centres, centre - limit, centre + limit)
    w, h = np.clip(np.exp(line @ np.log(sizes)), size - 2 * limit, size + 2 * limit)
    return replace(result, box=Box(float(x - w / 2), float(y - h / 2), float(w), float(h)))


def _continues(earlier: Step, later: Step, name: str) -> bool:
    """Whether the target moves from one step to the next, and does not jump there."""
    if name not in earlier.results or name not in later.results or name in later.keyframes:
        return False
    first, second = earlier.results[name], later.results[name]
    return first.status == second.status != "lost"
