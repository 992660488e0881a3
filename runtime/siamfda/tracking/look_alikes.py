"""Following the other objects that match a target, so that they are known when they come close."""

from collections.abc import Sequence
from dataclasses import dataclass

from siamfda.tracking.camera import CameraMove
from siamfda.tracking.motion import Motion
from siamfda.tracking.peaks import Peak

MIN_SCORE = 0.4  # the share of the target's usual score that makes an object worth following
STRONG = 0.7  # the share of the target's score from which a look-alike can make a crowd
MAX_MISFIT = 0.7  # a peak that fits an object worse than this is of another
HEAD_START = 0.15  # how much better than the target a look-alike must fit a peak to claim it
FORGET_AFTER, FORGET_HIDDEN_AFTER = 5, 40  # frames
MAX_LOOK_ALIKES = 6
CLEAR_OF = 0.08  # the overlap with the target under which a new match is another object


@dataclass(eq=False)
class LookAlike:
    motion: Motion
    score: float  # of late
    first_score: float  # from before it came close to the target, which lowers both their scores
    frames_unseen: int = 0

    @property
    def established(self) -> bool:
        """Whether it has been seen twice, and so has a velocity."""
        return self.motion.steps_seen > 0


def misfit(motion: Motion, score: float, peak: Peak, usual_score: float) -> float:
    """How far a peak is from an object's expected place, in its sizes, and from its expected score."""
    return motion.distance(peak.box) + 0.5 * abs(peak.score - score) / usual_score


def assign(
    look_alikes: Sequence[LookAlike], peaks: Sequence[Peak], target: Motion, usual_score: float
) -> dict[Peak, LookAlike]:
    """Give each peak to the object that fits it best, and return those that went to look-alikes."""
    if not look_alikes:
        return {}
    pairs: list[tuple[float, LookAlike | None, Peak]] = []
    for peak in peaks:
        pairs.append((misfit(target, usual_score, peak, usual_score) - HEAD_START, None, peak))
        pairs += [
            (misfit(other.motion, other.score, peak, usual_score), other, peak) for other in look_alikes
        ]
    owners: dict[Peak, LookAlike | None] = {}
    for cost, owner, peak in sorted(pairs, key=lambda pair: pair[0]):
        if cost < MAX_MISFIT and peak not in owners and owner not in owners.values():
            owners[peak] = owner
    return {peak: owner for peak, owner in owners.items() if owner}


def follow(
    look_alikes: Sequence[LookAlike], seen: dict[Peak, LookAlike], target: Motion, move: CameraMove
) -> list[LookAlike]:
    """Move each to its peak, and return those that are not to be forgotten yet."""
    peaks, kept = {other: peak for peak, other in seen.items()}, []
    for other in look_alikes:
        touching = other.motion.box.shared_area(target.box) > 0
        if peak := peaks.get(other):
            crowded = touching and other.established
            other.motion.correct(peak.box, move, crowded, after_gap=other.frames_unseen > 0)
            other.score, other.frames_unseen = (other.score + peak.score) / 2, 0
        else:
            other.frames_unseen += 1
        patience = FORGET_HIDDEN_AFTER if touching else FORGET_AFTER
        if peak or (other.established and other.frames_unseen <= patience):
            kept.append(other)
    return kept


def newcomers(rivals: Sequence[Peak], target: Motion, usual_score: float, pan: complex) -> list[LookAlike]:
    """A weak match that first shows overlapping the target is more likely a part of it than another."""
    return [
        LookAlike(Motion(complex(*peak.box.centre), target.w, target.h, pan), peak.score, peak.score)
        for peak in rivals
        if peak.score > (MIN_SCORE if peak.box.overlap(target.box) < CLEAR_OF else STRONG) * usual_score
    ]
