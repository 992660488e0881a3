"""The default rules' state machine: how a target moves between `tracking`, `occluded` and `lost`."""

from dataclasses import dataclass

from siamfda.boxes import Box
from siamfda.frames.base import Frame
from siamfda.model import Model
from siamfda.results import Result, Status
from siamfda.settings import Rules, Settings
from siamfda.tracking import look_alikes
from siamfda.tracking.camera import CameraMove
from siamfda.tracking.choice import View, shape_penalty
from siamfda.tracking.edges import GONE, LEAVING, completed, part_in_view, share_in_view
from siamfda.tracking.motion import Motion
from siamfda.tracking.peaks import Peak
from siamfda.tracking.stillness import Rest
from siamfda.tracking.target import CLEAR, Target

MAX_HIDDEN_FRAMES = 50
COVERED = 0.1  # the overlap of another object with the expected box at which it may hide the target
SURE_RECOVERY = 0.9  # the confidence under which a recovered target is on trial, in case a better match shows
TRIAL_FRAMES = 30
FAR_SURPRISE = 5.0  # at which a match counts as far from its expected place
REPORTED_RATE, CROWDED_RATE = 3.3, 0.15  # factors on the rate at which a size follows the matches'
RESTING_SPEED = 0.01  # in target sizes a frame
AT_REST = 0.6  # the overlap with its resting place above which a match may be of an unmoved target
TRY_RESTING_EVERY, LEARN_APPEARANCE_EVERY, LEARN_TEMPLATE_EVERY = 4, 4, 16  # frames


@dataclass
class Transition:
    """One target's step from the last frame to this one."""

    target: Target
    view: View
    frame: Frame
    move: CameraMove
    model: Model
    settings: Settings
    rules: Rules

    def apply(self) -> None:
        target, view = self.target, self.view
        from_state = {"tracking": self.from_tracking, "occluded": self.from_occluded, "lost": self.from_lost}
        status = from_state[target.result.status]()
        peak = view.best
        if peak and status == "tracking":
            box = self._follow(peak)
        elif peak and peak.confidence > self.rules.glimpse and self._share_in_view() > LEAVING:
            # A weak match is followed too, lest a changed target leave its window.
            box = self._follow(peak) if peak.confidence > self.rules.keep else self._drift(peak)
        else:
            box, peak = self._coast(status), None
        self._follow_look_alikes(peak)
        if peak and status == "tracking":
            if target.result.status == "lost" or view.proven:
                doubtful = target.result.status == "lost" and peak.confidence < SURE_RECOVERY
                target.on_trial_for = TRIAL_FRAMES if doubtful and target.trail_broken else 0
            target.frames_unseen = target.frames_hidden = target.frames_confirmed = 0
            target.trail_broken = False
            self._learn(peak, box)
        else:
            target.frames_unseen += 1
        target.result = self._result(status, box)

    def from_tracking(self) -> Status:
        in_view = self._share_in_view()
        if self._reaches(self.rules.keep if in_view > GONE else self.rules.regain):
            return "tracking"
        return "occluded" if in_view > LEAVING else "lost"

    def from_occluded(self) -> Status:
        target = self.target
        if self._share_in_view() < GONE:
            return "lost"
        if self._reaches(self.rules.resume):
            return "tracking"
        # Behind a known object it is not missing, and is given longer.
        covered = any(peak.box.overlap(target.motion.box) > COVERED for peak in self.view.peaks)
        if self.view.crowded and covered and target.frames_hidden < MAX_HIDDEN_FRAMES:
            target.frames_hidden += 1
        frames_missing = target.frames_unseen - target.frames_hidden
        return "occluded" if frames_missing < self.rules.coasting_frames else "lost"

    def from_lost(self) -> Status:
        target, rules = self.target, self.rules
        # An unbroken trail of weak matches leads to the target more often than a match from nowhere.
        bar = rules.regain if target.trail_broken else rules.resume
        target.frames_confirmed = target.frames_confirmed + 1 if self._reaches(bar) else 0
        confirmed = target.frames_confirmed >= rules.confirming_frames
        return "tracking" if confirmed or (self.view.proven and self._reaches(0)) else "lost"

    def _reaches(self, confidence: float) -> bool:
        """The less expected a match's place is, the nearer its bar comes to that of a lost target."""
        peak = self.view.best
        if peak is None or peak.score <= self.settings.threshold:
            return False
        if self.view.proven:
            return True
        doubt = 1 if self.move.cut else min(self.target.motion.surprise(peak.box) / FAR_SURPRISE, 1)
        return peak.confidence > confidence + doubt * (self.rules.regain - confidence)

    def _share_in_view(self) -> float:
        return share_in_view(self.target.motion.box, self.frame)

    def _follow(self, peak: Peak) -> Box:
        """Take the place, the speed and the size from a match. Returns the box to report."""
        target, view, frame = self.target, self.view, self.frame
        if view.proven:  # its old course says nothing any more
            target.motion = Motion(complex(*peak.box.centre), target.motion.w, target.motion.h, self.move.pan)
        motion, expected = target.motion, target.motion.box
        if target.rest and peak.box.overlap(target.rest.box) > AT_REST and target.rest.is_unchanged(frame):
            motion.stop_at(target.rest.box)
            target.followed = True
            return target.rest.box
        box = completed(peak.box, expected, frame)
        motion.correct(box, self.move, view.crowded, after_gap=not target.followed or view.proven)
        target.followed = True
        rate = self.settings.rate * shape_penalty(box, expected, self.settings) * peak.score
        rate *= CROWDED_RATE if view.crowded else 1
        motion.w = max(target.min_size, min(motion.w + rate * (box.w - motion.w), frame.width))
        motion.h = max(target.min_size, min(motion.h + rate * (box.h - motion.h), frame.height))
        # The window's size must be steady. The reported size need not be, and so can lag less.
        share = min(REPORTED_RATE * rate, 1)
        box = Box.around(
            *box.centre, motion.w + share * (box.w - motion.w), motion.h + share * (box.h - motion.h)
        )
        slow = abs(motion.velocity) < RESTING_SPEED * motion.size
        target.rest = Rest.at(frame, box) if slow and target.frames_seen % TRY_RESTING_EVERY == 0 else None
        return box

    def _drift(self, peak: Peak) -> Box:
        """Take only the place from a match that may be of anything."""
        motion, self.target.followed = self.target.motion, False
        motion.correct(peak.box, self.move, self.view.crowded, after_gap=True)
        if not self.view.crowded:
            motion.slow_down(self.move)
        return motion.box

    def _coast(self, status: Status) -> Box:
        target = self.target
        target.followed, target.trail_broken = False, True
        if status == "lost" or not self.view.crowded:
            target.motion.slow_down(self.move)
        return target.result.box if status == "lost" else target.motion.box

    def _follow_look_alikes(self, followed: Peak | None) -> None:
        """One whose peak has been taken for the target was the target."""
        target, claimed = self.target, self.view.claimed
        others = [
            other for other in target.look_alikes if followed is None or other is not claimed.get(followed)
        ]
        target.look_alikes = look_alikes.follow(others, claimed, target.motion, self.move)

    def _result(self, status: Status, box: Box) -> Result:
        last, peak = self.target.result.box, self.view.best
        box = part_in_view(box, self.frame) or part_in_view(last, self.frame) or last
        velocity = 0j if status == "lost" else self.target.motion.velocity
        score, answer = (peak.score, peak.answer) if peak else (0.0, self.view.answer)
        return Result(box, score, status, answer.score_map(), (velocity.real, velocity.imag))

    def _learn(self, peak: Peak, box: Box) -> None:
        target, view, rules = self.target, self.view, self.rules
        target.frames_seen += 1
        if target.on_trial_for:  # it may be the wrong object, so nothing is learnt from it yet
            target.on_trial_for -= 1
            return
        rivals = view.rivals(peak.box) if peak.answer is view.answer else []
        # Were the chosen peak the wrong one, the target itself would be marked as a look-alike.
        unknown = [rival for rival in rivals if rival not in view.claimed and peak.confidence > rules.regain]
        target.look_alikes += look_alikes.newcomers(unknown, target.motion, target.usual_score, self.move.pan)
        del target.look_alikes[look_alikes.MAX_LOOK_ALIKES :]
        if view.crowded or share_in_view(box, self.frame) < LEAVING:
            return
        target.usual_score += rules.memory * (peak.score - target.usual_score)
        if target.frames_seen % LEARN_APPEARANCE_EVERY == 0 and peak.confidence > rules.resume:
            target.learn_appearance(peak.answer, peak.box, rivals, rules)
        if target.frames_seen % LEARN_TEMPLATE_EVERY == 0 and peak.confidence > CLEAR and rules.template:
            target.learn_template(self.model, self.frame, box, rules)
