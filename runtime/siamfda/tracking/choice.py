"""Which peak is which target's: by confidence, by motion, and by what else is known to be there."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from siamfda.boxes import Box
from siamfda.settings import Rules, Settings
from siamfda.tracking.look_alikes import STRONG, LookAlike, assign
from siamfda.tracking.matching import Answer, context_side
from siamfda.tracking.peaks import SAME_OBJECT, Peak
from siamfda.tracking.target import Target

MOTION_WEIGHT, CROWDED_MOTION_WEIGHT = 0.2, 0.5  # of a place's surprise, beside the setting `window`
MAX_CROWDED_SURPRISE = 3.0  # in a crowd, a peak further off than this is the other object
SIMILAR_AREA = 3.0  # another target that is larger or smaller by more than this factor makes no crowd
CROWD_FRAMES = 5  # for which a crowd outlasts its last sign, since two objects in one place look like one
MAX_MERGED_FRAMES = 20
MERGED = 1.15  # a match this much wider or taller than expected is of two objects
APART = 0.2  # the overlap under which a second peak is another object, and not another box for the same


@dataclass
class View:
    """What one frame shows of one target."""

    answer: Answer  # for the window at its expected place
    peaks: list[Peak]
    claimed: dict[Peak, LookAlike]
    crowded: bool  # whether a known object is expected to touch it
    choices: list[Peak] = field(default_factory=list)  # best first
    proven: bool = False  # whether the best choice was found away from the expected place, and confirmed

    @property
    def best(self) -> Peak | None:
        return self.choices[0] if self.choices else None

    def prove(self, peak: Peak | None) -> None:
        if peak:
            self.choices.insert(0, peak)
            self.proven = True

    def rivals(self, box: Box) -> list[Peak]:
        return [peak for peak in self.peaks if peak.box.overlap(box) < APART]


def shape_penalty(box: Box, expected: Box, settings: Settings) -> float:
    """1 for a box of the expected size and shape, and less for others."""
    size, shape = context_side(box[2:]) / context_side(expected[2:]), box.w / box.h * expected.h / expected.w
    return math.exp(settings.penalty * (1 - max(size, 1 / size) * max(shape, 1 / shape)))


def _merit(peak: Peak, target: Target, crowded: bool, settings: Settings) -> float:
    evidence = peak.evidence * shape_penalty(peak.box, target.motion.box, settings)
    surprise = (CROWDED_MOTION_WEIGHT if crowded else MOTION_WEIGHT) * target.motion.surprise(peak.box)
    return (1 - settings.window) * evidence - settings.window * surprise


def _note_crowding(target: Target, peaks: list[Peak], others: list[Box], rules: Rules) -> None:
    expected = target.motion.box
    margin = 2 * rules.crowding * target.motion.size
    reach = Box.around(*expected.centre, expected.w + margin, expected.h + margin)
    if any(reach.shared_area(box) for box in others):
        target.crowded_for, target.frames_merged = CROWD_FRAMES, 0
    elif target.crowded_for:
        near = [peak.box for peak in peaks if peak.box.shared_area(expected)]
        merged = any(box.w > MERGED * expected.w or box.h > MERGED * expected.h for box in near)
        target.frames_merged += 1
        if not merged or target.frames_merged > MAX_MERGED_FRAMES:
            target.crowded_for -= 1


def look(target: Target, answer: Answer, neighbours: list[Box], settings: Settings, rules: Rules) -> View:
    """`neighbours` are the expected boxes of the other targets that it must not be taken for."""
    known = [other for other in target.look_alikes if other.established]
    # Two objects that come close lower each other's scores.
    score = min(target.usual_score, target.result.score) if target.result.found else target.usual_score
    # A quick one may be seen only once before it touches the target, so it need not be established.
    strong = [other for other in target.look_alikes if max(other.score, other.first_score) > STRONG * score]
    peaks = target.judge(answer, rules, always_compare=bool(known) or not target.result.found)
    area = target.motion.w * target.motion.h
    confusable = [box for box in neighbours if 1 / SIMILAR_AREA < box.w * box.h / area < SIMILAR_AREA]
    _note_crowding(target, peaks, confusable + [other.motion.box for other in strong], rules)
    crowded = target.crowded_for > 0
    claimed = assign(target.look_alikes, peaks, target.motion, target.usual_score)
    # Motion can mislead, so a peak that plainly is the target counts even where a look-alike was expected.
    # But a twin that passes in front looks just as plain, so that is first given time to move on.
    passing = (crowded or target.frames_hidden) and target.frames_unseen < rules.coasting_frames
    overrules = answer.features is not None and not passing
    choices = [
        peak
        for peak in peaks
        if claimed.get(peak) not in known or (overrules and peak.confidence > rules.overrule)
    ]
    if crowded:
        choices = [peak for peak in choices if target.motion.surprise(peak.box) < MAX_CROWDED_SURPRISE]
    if len(choices) > 1:
        choices.sort(key=lambda peak: -_merit(peak, target, crowded, settings))
    return View(answer, peaks, claimed, crowded, choices)


def settle_disputes(targets: Mapping[int, Target], views: Mapping[int, View]) -> None:
    """Where targets that started apart choose one object, it goes to the one that it fits best."""

    def claim(key: int) -> float:
        target, peak = targets[key], views[key].choices[0]
        newcomer = min(target.frames_unseen, 5) / 10  # the one that has been following it is likelier right
        return min(peak.confidence, 1) - target.motion.distance(peak.box) - newcomer

    taken: dict[int, Box] = {}
    waiting = sorted((key for key in views if views[key].choices), key=claim)
    while waiting:
        key = waiting.pop()
        view, companions = views[key], targets[key].companions
        box = view.choices[0].box
        if not any(
            box.overlap(held) > SAME_OBJECT and other not in companions for other, held in taken.items()
        ):
            taken[key] = box
            continue
        del view.choices[0]
        view.proven = False
        if view.choices:
            waiting.insert(0, key)
