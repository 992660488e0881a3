"""Joining the forward and the backward track between two keyframes into one.

1. A pass that arrives on its far keyframe shows its drift there, which is taken out of its whole track.
2. Each frame follows one pass: the one with the better scores, changing over where the two agree.
3. Where they agree they are averaged, and each counts more the nearer its own keyframe is.
4. Frames in which the chosen pass did not see the target are interpolated.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siamfda.boxes import overlaps
from siamfda.results import Result

DISAGREE, AGREE = 0.2, 0.6  # overlaps; averaging fades in between them, so that the track does not jump
ARRIVED = 0.3  # the overlap with a keyframe from which a pass counts as still on the target
# Following a pass for a frame costs 1 - score, or this much if it does not see the target.
UNSEEN_COST = 1.5
SWITCH_COST = 10.0  # of changing over between two boxes that do not overlap
BRIDGE_FRAMES = 2  # on each side of such a change, which are interpolated


class Track(NamedTuple):
    boxes: np.ndarray  # [n, 4] x, y, w, h
    scores: np.ndarray  # [n]
    found: np.ndarray  # [n]

    @staticmethod
    def between(first: Result, inner: "Track", last: Result) -> "Track":
        return Track(
            np.vstack([first.box, inner.boxes, last.box]),
            np.hstack([first.score, inner.scores, last.score]),
            np.hstack([first.found, inner.found, last.found]),
        )


def join(times: Sequence[float], forward: Track, backward: Track) -> tuple[Track, np.ndarray]:
    """The joined track, and the frames in which the passes disagree.

    Both tracks are in the video's order, and include both keyframes: `forward` starts with the first
    keyframe's box, and `backward` ends with the second's.
    """
    progress = _progress(np.asarray(times, float))
    agreement = overlaps(forward.boxes, backward.boxes) * (forward.found & backward.found)
    ahead, behind = _to_shapes(forward.boxes), _to_shapes(backward.boxes)
    first, last = ahead[0], behind[-1]
    if agreement[-1] > ARRIVED:
        ahead = ahead + progress[:, None] * _drift(ahead, ahead[-1], last)
    if agreement[0] > ARRIVED:
        behind = behind + (1 - progress[:, None]) * _drift(behind, behind[0], first)

    follows_backward = _choose(forward, backward, agreement)
    averaging = np.interp(agreement, (DISAGREE, AGREE), (0, 1))
    weight = (1 - averaging) * follows_backward + averaging * progress
    shapes = ahead + weight[:, None] * (behind - ahead)

    found = np.where(follows_backward, backward.found, forward.found)
    known = found.copy()
    for switch in np.flatnonzero(np.diff(follows_backward)) + 1:
        if agreement[switch] < DISAGREE:
            known[max(switch - BRIDGE_FRAMES, 0) : switch + BRIDGE_FRAMES] = False
    known[[0, -1]], shapes[0], shapes[-1] = True, first, last
    shapes = np.column_stack([np.interp(progress, progress[known], values[known]) for values in shapes.T])

    scores = np.where(follows_backward, backward.scores, forward.scores)
    return Track(_to_boxes(shapes), scores, found), found & (agreement < DISAGREE)


def _progress(times: np.ndarray) -> np.ndarray:
    """From 0 at the first keyframe to 1 at the second. Some files repeat a time, and then frames count."""
    if not (np.diff(times) > 0).all():
        return np.linspace(0, 1, len(times))
    return (times - times[0]) / (times[-1] - times[0])


def _to_shapes(boxes: np.ndarray) -> np.ndarray:
    """Each box's centre, and the logarithm of its size, in which a drift is a sum."""
    return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(boxes[:, 2:])])


def _to_boxes(shapes: np.ndarray) -> np.ndarray:
    sizes = np.exp(shapes[:, 2:])
    return np.hstack([shapes[:, :2] - sizes / 2, sizes])


def _drift(shapes: np.ndarray, arrival: np.ndarray, keyframe: np.ndarray) -> np.ndarray:
    """What moves `arrival` onto `keyframe`, scaled to the target's size in each of `shapes`."""
    scales = np.exp(shapes[:, 2:] - arrival[2:])
    return (keyframe - arrival) * np.hstack([scales, np.ones_like(scales)])


def _choose(forward: Track, backward: Track, agreement: np.ndarray) -> np.ndarray:
    """Whether each frame follows the backward pass, on the cheapest way from one keyframe to the other."""
    costs = [np.where(track.found, 1 - track.scores, UNSEEN_COST) for track in (forward, backward)]
    extra, switching = costs[1] - costs[0], SWITCH_COST * (1 - agreement)
    # Viterbi's algorithm. With two states it needs only how much dearer it is to be on the backward pass.
    dearer = np.full(len(extra), np.inf)
    for frame in range(1, len(extra)):
        dearer[frame] = min(max(dearer[frame - 1], -switching[frame]), switching[frame]) + extra[frame]
    follows_backward = np.ones(len(extra), bool)
    for frame in range(len(extra) - 1, 0, -1):
        limit = switching[frame] if follows_backward[frame] else -switching[frame]
        follows_backward[frame - 1] = dearer[frame - 1] < limit
    return follows_backward
