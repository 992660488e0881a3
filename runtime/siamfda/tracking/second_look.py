"""Further questions in the same frame, when a target has just vanished or seems to be back."""

import cmath

from siamfda.frames.base import Frame
from siamfda.plan import Geometry
from siamfda.settings import Rules
from siamfda.tracking.camera import CameraMove
from siamfda.tracking.choice import APART
from siamfda.tracking.edges import share_in_view
from siamfda.tracking.matching import Asking, context_side
from siamfda.tracking.motion import Motion
from siamfda.tracking.peaks import Peak
from siamfda.tracking.target import Target

WINDOWS_AROUND = 6
SAME_PLACE = 1.5  # in target sizes; the camera's travel is known only roughly


def look_around(
    target: Target, frame: Frame, move: CameraMove, travel: complex, geometry: Geometry, rules: Rules
) -> Asking[Peak | None]:
    """It may only have jumped. Returns the one good match that nothing else explains, if there is one."""
    expected = target.motion.box
    steps = [
        cmath.rect(context_side(expected[2:]), cmath.tau * turn / WINDOWS_AROUND)
        for turn in range(WINDOWS_AROUND)
    ]
    # It may also have taken part in all of the camera's jolt, or in none, whatever it did before.
    shared = target.motion.jolt_share * move.jolt
    steps += [step for step in (move.jolt - shared, -shared) if abs(step) > target.motion.size]
    boxes = [box for box in map(expected.moved, steps) if share_in_view(box, frame)]
    answers = yield [target.question(frame, box, geometry) for box in boxes]
    peaks = [
        peak
        for answer in answers
        for peak in target.matches_above(rules.far - rules.lead, answer, rules)
        if not any(other.motion.box.overlap(peak.box) > APART for other in target.look_alikes)
    ]
    best = max(peaks, key=lambda peak: peak.confidence, default=None)
    if best is None or best.confidence < rules.far:
        return None
    if any(
        peak.box.overlap(best.box) < APART and peak.confidence > best.confidence - rules.lead
        for peak in peaks
    ):
        return None
    return None if (yield from was_there_before(target, best, travel, geometry, rules)) else best


def was_there_before(
    target: Target, peak: Peak, travel: complex, geometry: Geometry, rules: Rules
) -> Asking[bool]:
    """Whether the snapshot has as good a match at the peak's place, while the target is elsewhere in it."""
    if target.snapshot is None:
        return False
    place = peak.box.moved(target.snapshot.travel - travel)
    (answer,) = yield [target.question(target.snapshot.without_target(), place, geometry)]
    matches = target.matches_above(max(peak.confidence - 2 * rules.lead, rules.resume), answer, rules)
    return any(Motion.at(place).distance(earlier.box) < SAME_PLACE for earlier in matches)
