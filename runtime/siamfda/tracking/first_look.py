"""Each target's first question in a frame: about the window around its expected place.

A target that is plainly seen is nearly always close to that place. So it is sought in the narrow window,
which is half the work, and the wide one is searched only where that leaves a doubt.
"""

from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from siamfda.boxes import Box
from siamfda.frames.base import Frame
from siamfda.plan import Geometry
from siamfda.settings import Rules
from siamfda.tracking.matching import Answer, Asking, Question
from siamfda.tracking.motion import Motion
from siamfda.tracking.target import Target

MARGIN = 2  # cells: a best match nearer than this to the narrow window's edge may be cut by it
WEAK = 0.5  # the share of the usual score under which a target is always sought in the wide window
RISE_AT_THE_EDGE = 0.1  # of the usual score: so much more in the outermost cells may be part of a look-alike


def _nearest_in_view(motion: Motion, frame: Frame) -> Box:
    x, y = min(max(motion.position.real, 0), frame.width), min(max(motion.position.imag, 0), frame.height)
    return Box.around(x, y, min(motion.w, frame.width), min(motion.h, frame.height))


def _was_plainly_seen(target: Target) -> bool:
    alone = not (target.look_alikes or target.crowded_for or target.on_trial_for)
    return alone and target.result.found and target.result.score > WEAK * target.usual_score


@cache
def _outermost_cells(side: int) -> np.ndarray:
    return np.flatnonzero(np.pad(np.zeros((side - 2, side - 2)), 1, constant_values=1))


def _leaves_a_doubt(answer: Answer, target: Target, rules: Rules) -> bool:
    """What has been judged already is not doubted again, so only a change for the worse counts."""
    scores, side = answer.scores, answer.geometry.map_size
    best, edge = int(scores.argmax()), float(scores.take(_outermost_cells(side)).max())
    doubt = (
        scores.item(best) <= rules.narrow * min(target.usual_score, target.result.score)
        or not all(MARGIN <= index < side - MARGIN for index in divmod(best, side))
        or edge - target.checked_edge >= RISE_AT_THE_EDGE * target.usual_score
    )
    # Only a wide window can raise this level, or a slow look-alike would come in unnoticed.
    target.checked_edge = edge if doubt else min(edge, target.checked_edge)
    return doubt


def first_look(
    targets: Mapping[int, Target], waiting: Collection[int], frame: Frame, geometry: Geometry, rules: Rules
) -> Asking[dict[int, Answer]]:
    """`waiting` are the lost targets whose turn to search it is not. They have the narrow window alone."""

    def question(key: int, narrow: bool) -> Question:
        return targets[key].question(frame, _nearest_in_view(targets[key].motion, frame), geometry, narrow)

    plain = {key for key in targets if geometry.narrow_size and _was_plainly_seen(targets[key])}
    questions = [question(key, narrow=key in plain or key in waiting) for key in targets]
    answers = dict(zip(targets, (yield questions), strict=True))
    if in_doubt := [key for key in plain if _leaves_a_doubt(answers[key], targets[key], rules)]:
        answers |= zip(in_doubt, (yield [question(key, narrow=False) for key in in_doubt]), strict=True)
    return answers
